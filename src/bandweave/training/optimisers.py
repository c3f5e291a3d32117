"""Muon for a network's hidden convolutions and Adam for the rest, as one optimiser.

A step never waits for a value from the device, so that a GPU can record it once and replay it.
"""

from collections import defaultdict

import torch
from torch import Tensor

from bandweave.networks.base import Network, trunk_type
from bandweave.training.recipe import Schedule

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


def _as_matrix(weight: Tensor) -> Tensor:
    """A channels-last convolution as (outputs, the rest), in the same memory."""
    return weight.permute(0, 2, 3, 1).flatten(1)


def _orthogonalised(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)).to(trunk_type(matrices.device))
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon:
    """`torch.optim.Muon`'s rule. That class takes matrices one by one, and its rate must be a Python number."""

    def __init__(self, weights: list[Tensor], rate: Tensor, decay: float) -> None:
        self.rate, self.decay = rate, decay
        by_shape = defaultdict(list)
        for index, weight in enumerate(weights):
            by_shape[_as_matrix(weight).shape].append(index)
        self.groups = [
            ([weights[i] for i in indices], rate.new_zeros(len(indices), *shape)) for shape, indices in by_shape.items()
        ]
        self.momenta = {
            index: momentum
            for indices, (_, momenta) in zip(by_shape.values(), self.groups, strict=True)
            for index, momentum in zip(indices, momenta, strict=True)
        }

    @torch.no_grad()
    def step(self) -> None:
        for weights, momenta in self.groups:
            gradients = torch.stack([_as_matrix(torch.zeros_like(w) if w.grad is None else w.grad) for w in weights])
            momenta.lerp_(gradients, 1 - _MOMENTUM)
            update = _orthogonalised(gradients.lerp_(momenta, _MOMENTUM))
            matrices = [_as_matrix(weight) for weight in weights]
            scale = max(1, update.shape[1] / update.shape[2]) ** 0.5
            change = torch.stack(matrices).mul_(self.decay).add_(update, alpha=scale).mul_(self.rate)
            torch._foreach_sub_(matrices, change.unbind())


class Optimiser:
    def __init__(self, network: Network, schedule: Schedule) -> None:
        self.network, self.schedule = network, schedule
        trunk = network.trunk_weights() if schedule.muon_rate else []
        others = [p for p in network.parameters() if not any(p is weight for weight in trunk)]
        self.adam_rate, muon_rate = (torch.zeros((), device=network.device) for _ in range(2))
        betas, on_cuda = (0.9, 0.99 if trunk else 0.999), network.device.type == "cuda"
        self.adam = torch.optim.Adam(others, self.adam_rate, betas, capturable=on_cuda, fused=on_cuda)
        self.muon = Muon(trunk, muon_rate, schedule.weight_decay)

    def scale_rates(self, factor: float) -> None:
        self.adam_rate.fill_(self.schedule.learning_rate * factor)
        self.muon.rate.fill_(self.schedule.muon_rate * factor)

    def step(self, loss: Tensor) -> None:
        self.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for parameter in self.network.parameters():
            if parameter.grad is not None:
                # After clipping, a batch that overflowed leaves only zeros and NaNs.
                parameter.grad.nan_to_num_(0, 0, 0)
        self.adam.step()
        self.muon.step()

    def tensors(self) -> dict[str, Tensor]:
        states = self.adam.state_dict()["state"]
        adam = {f"0.{index}.{name}": tensor for index, state in states.items() for name, tensor in state.items()}
        return adam | {f"1.{index}.momentum_buffer": momentum for index, momentum in self.muon.momenta.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        parameters, states = self.adam.param_groups[0]["params"], defaultdict[int, dict[str, Tensor]](dict)
        for key, tensor in tensors.items():
            part, number, name = key.split(".")
            index = int(number)
            if part == "1":
                self.muon.momenta[index].copy_(tensor)
            else:
                # Fused Adam needs its state in the memory order of the weights.
                states[index][name] = torch.empty_like(parameters[index]).copy_(tensor) if tensor.ndim else tensor
        self.adam.load_state_dict({"state": states, "param_groups": self.adam.state_dict()["param_groups"]})
        self.adam.param_groups[0]["lr"] = self.adam_rate
