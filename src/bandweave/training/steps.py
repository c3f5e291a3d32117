"""One step of training: draw a batch, score it, and move the weights."""

from collections.abc import Callable

import torch
from torch import Tensor

from bandweave.networks.base import Network
from bandweave.simulation.dice import seeded
from bandweave.training.losses import compute_loss
from bandweave.training.optimisers import Optimiser
from bandweave.training.patches import Batch, Source
from bandweave.training.recipe import Recipe

_STEPS_BEFORE_RECORDING = 3


class Estimator:
    """A network, and what it needs to know of each of a source's sensors."""

    def __init__(self, network: Network, source: Source) -> None:
        self.network = network
        one_sensor = all(sensor is source.sensors[0] for sensor in source.sensors)
        self.known = network.describe(source.sensors[:1] if one_sensor else source.sensors).to(network.device)

    def __call__(self, batch: Batch) -> Tensor:
        return self.network(batch.raw, batch.levels, self.known if len(self.known) == 1 else self.known[batch.sensors])


class Stepper:
    """A step is over a thousand small operations, so on CUDA it is recorded as a graph, and then replayed."""

    def __init__(
        self, optimiser: Optimiser, source: Source, recipe: Recipe, shape: tuple[int, int], *, compiled: bool
    ) -> None:
        self.optimiser, self.device, self.seed = optimiser, optimiser.network.device, recipe.seed
        estimator = Estimator(optimiser.network, source)

        def draw() -> Batch:
            return source.batch(recipe.data.batch, shape).to(self.device)

        def score(batch: Batch) -> Tensor:
            return compute_loss(estimator(batch), batch.truth, recipe.loss, source.sensors[0].period)

        self.draw: Callable[[], Batch] = draw
        self.score: Callable[[Batch], Tensor] = score
        self.compiled = compiled
        self.stream = torch.cuda.Stream(self.device) if source.device.type == "cuda" else None
        self.graph: torch.cuda.CUDAGraph | None = None
        self.taken = 0

    def __call__(self, step: int, rate_factor: float) -> None:
        self.optimiser.prepare(step, rate_factor)
        if self.stream is None:
            with seeded(self.device, self.seed + 1, step):
                return self._take()
        self.stream.wait_stream(torch.cuda.current_stream(self.device))
        with torch.cuda.stream(self.stream), torch.backends.cudnn.flags(enabled=True, benchmark=True):
            if self.taken == _STEPS_BEFORE_RECORDING:
                self.optimiser.network.zero_grad()
                self.graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self.graph, stream=self.stream):
                    self._take()
            with seeded(self.device, self.seed + 1, step):
                self._take() if self.graph is None else self.graph.replay()
        return self.stream.synchronize()

    def _take(self) -> None:
        self.optimiser.network.train()
        self.optimiser.step(self.score(self.draw()))
        self.taken += 1
        # The first step makes what networks prepare on first use, which a compiler could not follow.
        if self.compiled and self.taken == 1:
            self.score = torch.compile(self.score, dynamic=False)
            self.draw = self.draw if self.stream is None else torch.compile(self.draw, dynamic=False)
