"""CUDA graphs. For one frame, launching hundreds of small kernels takes longer than running them."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[..., tuple[Tensor, ...]]

_recording = threading.Lock()  # a process can record one graph at a time


class Replayed:
    """A step whose inputs have fixed shapes, and which never waits for the device."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._recorded: tuple[torch.cuda.CUDAGraph, list[Tensor], tuple[Tensor, ...]] | None = None

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        graph, slots, results = self._recorded = self._recorded or self._record([value.clone() for value in inputs])
        for slot, value in zip(slots, inputs, strict=True):
            slot.copy_(value)
        graph.replay()
        return tuple(result.clone() for result in results)

    def _record(self, slots: list[Tensor]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], tuple[Tensor, ...]]:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(priority=-1)  # from another pool than the transfers'
        with _recording:
            self._step(*slots)  # fills the caches of constants, on the stream that goes on using them
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._step(*slots)  # libraries set a stream up at first use, which cannot be recorded
            # A capture that fails does not put the current stream back by itself.
            with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                return graph, slots, self._step(*slots)
