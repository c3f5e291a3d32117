"""Muon or SOAP for a network's matrices and Adam for the rest, as one optimiser.

A step never waits for a value from the device, so that a GPU can record it once and replay it.
"""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor

from bandweave.networks.base import Network, trunk_type
from bandweave.training.recipe import Schedule
from bandweave.training.soap import Soap

_MOMENTUM = 0.95
_WIDEST = 2048
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


def _as_matrix(weight: Tensor) -> Tensor:
    """A matrix, or a channels-last convolution as (outputs, the rest), in the same memory."""
    return weight.movedim(1, -1).flatten(1)


def _soap_weights(network: Network) -> list[Tensor]:
    """Wider matrices' eigenvectors would take longer to find than they save."""
    matrices = (weight for weight in network.parameters() if weight.ndim in (2, 4))
    return [weight for weight in matrices if min(shape := _as_matrix(weight).shape) > 1 and max(shape) <= _WIDEST]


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
    """`torch.optim.Muon`'s rule, for a stack of matrices. That class takes them one by one, and no rate on a device."""

    def __init__(self, like: Tensor) -> None:
        self.momenta = torch.zeros_like(like)

    def states(self, indices: list[int]) -> dict[str, Tensor]:
        return {f"{index}.momentum_buffer": momentum for index, momentum in zip(indices, self.momenta, strict=True)}

    def prepare(self, step: int) -> None:
        """Nothing needs to be done between steps."""

    def direction(self, gradients: Tensor) -> Tensor:
        self.momenta.lerp_(gradients, 1 - _MOMENTUM)
        update = _orthogonalised(gradients.lerp_(self.momenta, _MOMENTUM))
        return update * max(1, update.shape[1] / update.shape[2]) ** 0.5


class Stack(NamedTuple):
    """Weight matrices of one shape."""

    indices: list[int]
    weights: list[Tensor]
    rule: Muon | Soap


def _stacks(weights: list[Tensor], rule: type[Muon | Soap]) -> list[Stack]:
    by_shape = defaultdict(list)
    for index, weight in enumerate(weights):
        by_shape[_as_matrix(weight).shape].append(index)
    return [
        Stack(indices, [weights[i] for i in indices], rule(weights[0].new_empty(len(indices), *shape)))
        for shape, indices in by_shape.items()
    ]


class Optimiser:
    def __init__(self, network: Network, schedule: Schedule) -> None:
        self.network, self.schedule = network, schedule
        matrices = _soap_weights(network) if schedule.soap else network.trunk_weights()
        matrices = matrices if schedule.muon_rate else []
        others = [p for p in network.parameters() if not any(p is weight for weight in matrices)]
        self.adam_rate, self.matrix_rate = (torch.zeros((), device=network.device) for _ in range(2))
        betas, on_cuda = (0.9, 0.99 if matrices else 0.999), network.device.type == "cuda"
        self.adam = torch.optim.Adam([{"params": others}], self.adam_rate, betas, capturable=on_cuda, fused=on_cuda)
        self.stacks = _stacks(matrices, Soap if schedule.soap else Muon)

    def prepare(self, step: int, rate_factor: float) -> None:
        """What precedes a step, and cannot be recorded with it."""
        self.adam_rate.fill_(self.schedule.learning_rate * rate_factor)
        self.matrix_rate.fill_(self.schedule.muon_rate * rate_factor)
        for stack in self.stacks:
            stack.rule.prepare(step)

    def step(self, loss: Tensor) -> None:
        self.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for parameter in self.network.parameters():
            if parameter.grad is not None:
                # After clipping, a batch that overflowed leaves only zeros and NaNs.
                parameter.grad.nan_to_num_(0, 0, 0)
        self.adam.step()
        with torch.no_grad():
            for _, weights, rule in self.stacks:
                gradients = torch.stack(
                    [_as_matrix(torch.zeros_like(w) if w.grad is None else w.grad) for w in weights]
                )
                matrices = [_as_matrix(weight) for weight in weights]
                change = torch.stack(matrices).mul_(self.schedule.weight_decay).add_(rule.direction(gradients))
                torch._foreach_sub_(matrices, change.mul_(self.matrix_rate).unbind())

    def tensors(self) -> dict[str, Tensor]:
        states = self.adam.state_dict()["state"]
        adam = {f"0.{index}.{name}": tensor for index, state in states.items() for name, tensor in state.items()}
        return adam | self._matrix_states()

    def _matrix_states(self) -> dict[str, Tensor]:
        return {f"1.{key}": t for stack in self.stacks for key, t in stack.rule.states(stack.indices).items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        parameters, states = self.adam.param_groups[0]["params"], defaultdict[int, dict[str, Tensor]](dict)
        matrix_states = self._matrix_states()
        for key, tensor in tensors.items():
            part, number, name = key.split(".")
            index = int(number)
            if part == "1":
                matrix_states[key].copy_(tensor)
            else:
                # Fused Adam needs its state in the memory order of the weights.
                states[index][name] = torch.empty_like(parameters[index]).copy_(tensor) if tensor.ndim else tensor
        self.adam.load_state_dict({"state": states, "param_groups": self.adam.state_dict()["param_groups"]})
        self.adam.param_groups[0]["lr"] = self.adam_rate
