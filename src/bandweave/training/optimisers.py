"""Muon for a network's hidden convolutions and Adam for the rest, as one optimiser."""

import torch
from torch import Tensor

from bandweave.networks.base import Network
from bandweave.training.recipe import Schedule


def _as_matrix(weight: Tensor) -> Tensor:
    """A channels-last convolution as (outputs, the rest), in the same memory."""
    return weight.permute(0, 2, 3, 1).flatten(1)


class Optimiser:
    def __init__(self, network: Network, schedule: Schedule) -> None:
        self.network = network
        self.trunk = network.trunk_weights() if schedule.muon_rate else []
        self.matrices = [_as_matrix(weight.detach()) for weight in self.trunk]
        others = [p for p in network.parameters() if not any(p is weight for weight in self.trunk)]
        betas = (0.9, 0.99 if self.trunk else 0.999)
        self.parts: list[torch.optim.Optimizer] = [torch.optim.Adam(others, schedule.learning_rate, betas)]
        if self.trunk:
            self.parts.append(torch.optim.Muon(self.matrices, schedule.muon_rate, schedule.weight_decay))

    def step(self, loss: Tensor, rate_factor: float) -> None:
        self.network.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0).isfinite():
            return
        for weight, matrix in zip(self.trunk, self.matrices, strict=True):
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = part.defaults["lr"] * rate_factor
            part.step()

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{number}.{index}.{name}": tensor
            for number, part in enumerate(self.parts)
            for index, state in part.state_dict()["state"].items()
            for name, tensor in state.items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        states: list[dict[int, dict[str, Tensor]]] = [{} for _ in self.parts]
        for key, tensor in tensors.items():
            number, index, name = key.split(".")
            states[int(number)].setdefault(int(index), {})[name] = tensor
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict({"state": state, "param_groups": part.state_dict()["param_groups"]})
