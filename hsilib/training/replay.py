"""Replaying a training step as a CUDA graph.

A step of these small networks is hundreds of kernels, each quicker to run than to launch from Python. A graph launches
them all at once, and leaves Python free for the other runs that share the GPU.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from hsilib.training.seeding import turn_given_up, turn_taken_back

Step = Callable[..., tuple[Tensor, ...]]

WARM_UP = 2  # ordinary steps of each shape, in which cuDNN and the optimiser set themselves up


@contextmanager
def replayed(step: Step, enabled: bool) -> Iterator[Step]:
    """`step`, replayed from a graph for each shape of its arguments. It needs a CUDA stream of its own."""
    if not enabled:
        yield step
        return
    seen = Counter[object]()
    graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Tensor], tuple[Tensor, ...]]] = {}

    def capture(arguments: tuple[Tensor, ...]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], tuple[Tensor, ...]]:
        graph, inputs = torch.cuda.CUDAGraph(), [argument.clone() for argument in arguments]
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            return graph, inputs, step(*inputs)
        finally:
            graph.capture_end()

    def replay(*arguments: Tensor) -> tuple[Tensor, ...]:
        shapes = tuple(argument.shape for argument in arguments)
        if shapes not in graphs:
            seen[shapes] += 1
            with turn_taken_back():
                if seen[shapes] <= WARM_UP:
                    return step(*arguments)
                graphs[shapes] = capture(arguments)
        graph, inputs, outputs = graphs[shapes]
        for place, argument in zip(inputs, arguments, strict=True):
            place.copy_(argument)
        graph.replay()
        return tuple(output.clone() for output in outputs)

    try:
        with turn_given_up():
            yield replay
    finally:  # with the turn, since freeing memory would spoil another run's capture
        graphs.clear()
        torch.cuda.empty_cache()
