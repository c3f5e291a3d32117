"""Replaying a function's CUDA kernels as one graph, since launching them takes longer than running them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")
_CALLS_BEFORE_RECORDING = 3
_recording = threading.Lock()


class Replay(Generic[T]):
    """Records the function once inputs of one shape keep coming. It must not read values back from the device."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.shape, self.calls = torch.Size(), 0
        self.recorded: tuple[torch.cuda.CUDAGraph, Tensor, T, torch.cuda.Event] | None = None

    @contextmanager
    def __call__(self, function: Callable[[Tensor], T], values: Tensor) -> Iterator[T]:
        """The function's result, whose memory is reused after the block."""
        with self.lock, torch.cuda.device(values.device):
            if values.shape != self.shape:
                if self.recorded is not None:
                    self.recorded[3].synchronize()
                self.shape, self.calls, self.recorded = values.shape, 0, None
            self.calls += 1
            if self.calls <= _CALLS_BEFORE_RECORDING:
                yield function(values)
                return
            if self.recorded is None:
                graph, inputs = torch.cuda.CUDAGraph(), values.clone()
                with _recording, torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
                    self.recorded = graph, inputs, function(inputs), torch.cuda.Event()
            graph, inputs, result, released = self.recorded
            # The last user may have been on another stream.
            released.wait()
            inputs.copy_(values)
            graph.replay()
            try:
                yield result
            finally:
                released.record()
