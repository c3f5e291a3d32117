"""SOAP (Vyas et al. 2024): Adam in the eigenvectors of each matrix's gradient covariances."""

import torch
from torch import Tensor

from bandweave.networks.base import trunk_type

_MOMENTUM, _SMOOTHING = 0.95, 0.99
_EARLY_TURNS = (10, 25, 50, 100)
_STEPS_BETWEEN_TURNS = 200


class Soap:
    """For a stack of matrices of one shape. Every state is changed in place, so that a GPU can replay a step."""

    def __init__(self, like: Tensor) -> None:
        self.mean, self.square, self.count = torch.zeros_like(like), torch.zeros_like(like), like.new_zeros(())
        eyes = [torch.eye(side, device=like.device).repeat(len(like), 1, 1) for side in like.shape[1:]]
        self.covariances = [torch.zeros_like(eye) for eye in eyes]
        self.axes = [eye.to(trunk_type(like.device)) for eye in eyes]

    def states(self, indices: list[int]) -> dict[str, Tensor]:
        tensors = (self.mean, self.square, self.count, *self.covariances, *self.axes)
        return {f"{indices[0]}.soap{number}": tensor for number, tensor in enumerate(tensors)}

    def direction(self, gradients: Tensor) -> Tensor:
        """A step about as long as Muon's."""
        left, right = self.axes
        turned = left.mT @ gradients.to(left.dtype) @ right
        self.count += 1
        self.mean.lerp_(turned.float(), 1 - _MOMENTUM)
        self.square.lerp_(turned.float().square(), 1 - _SMOOTHING)
        # In the present axes the covariances are nearly diagonal, so rounding spares their small directions.
        for covariance, factor in zip(self.covariances, (turned, turned.mT), strict=True):
            covariance.mul_(_SMOOTHING).add_(factor @ factor.mT)
        unbiased = (1 - _SMOOTHING**self.count).sqrt() / (1 - _MOMENTUM**self.count)
        scale = unbiased * 5 / max(gradients.shape[2], 64) ** 0.5
        return left @ (self.mean * scale / self.square.sqrt().add_(1e-12)).to(left.dtype) @ right.mT

    def prepare(self, step: int) -> None:
        """Now and then, find the eigenvectors again, and carry the moments over to them."""
        if step not in _EARLY_TURNS and (step % _STEPS_BETWEEN_TURNS or not step):
            return
        changes = []
        for covariance, axes in zip(self.covariances, self.axes, strict=True):
            size = covariance.diagonal(dim1=1, dim2=2).mean(1)[:, None, None] + 1e-30
            # MPS has no eigensolver.
            vectors = torch.linalg.eigh((covariance / size).cpu() + 1e-6 * torch.eye(axes.shape[1]))[1].to(axes.device)
            changes.append(vectors)
            covariance.copy_(vectors.mT @ covariance @ vectors)
            turned = axes.float() @ vectors
            # One Newton step undoes what rounding did to the axes' right angles.
            axes.copy_(torch.baddbmm(turned, turned, turned.mT @ turned, beta=1.5, alpha=-0.5))
        left, right = changes
        self.mean.copy_(left.mT @ self.mean @ right)
        self.square.copy_(left.square().mT @ self.square @ right.square())
