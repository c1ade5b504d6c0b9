"""The range of input shapes that a plan is built for.

A build takes minutes on a small board, so a range is wide, grows only by doubling and never shrinks.
"""

from collections.abc import Mapping
from typing import NamedTuple

from onnx import GraphProto

Shape = tuple[int, ...]
# A graph's inputs, with None for each size that it leaves free.
Declared = Mapping[str, tuple[int | None, ...]]


class Bounds(NamedTuple):
    smallest: Shape
    # TensorRT picks the kernels that are fastest for this one.
    usual: Shape
    largest: Shape


Profile = dict[str, Bounds]

# The least that a first plan covers: smallest, usual, largest. Our networks halve a picture five times.
_SIDE_PX = (32, 256, 1024)
_BATCH = (1, 4, 16)
# A plan reserves memory for its largest shape, so pictures of any size come one at a time until shown more.
_BATCH_OF_ANY_SIZE = (1, 1, 1)


def declared_inputs(graph: GraphProto) -> Declared:
    constants = {tensor.name for tensor in graph.initializer}
    return {
        tensor.name: tuple(size.dim_value or None for size in tensor.type.tensor_type.shape.dim)
        for tensor in graph.input
        if tensor.name not in constants
    }


def covers(profile: Profile, shapes: Mapping[str, Shape]) -> bool:
    return all(
        smallest <= size <= largest
        for name, bounds in profile.items()
        for smallest, size, largest in zip(bounds.smallest, shapes[name], bounds.largest, strict=True)
    )


def widened(profile: Profile, declared: Declared, shapes: Mapping[str, Shape]) -> Profile:
    """One that covers these shapes, and all that `profile` did."""
    free = {name: sizes for name, sizes in declared.items() if None in sizes}
    batch = _BATCH_OF_ANY_SIZE if any(None in sizes[1:] for sizes in free.values()) else _BATCH

    def along(name: str, axis: int) -> tuple[int, ...]:
        size = shapes[name][axis]
        if free[name][axis] is not None:
            return size, size, size
        # A coarser map that goes with a picture must keep its proportion to it at every bound.
        peers = [shapes[other][axis] for other, sizes in free.items() if sizes[axis : axis + 1] == (None,)]
        finest = max(peers)
        smallest, usual, largest = _SIDE_PX if axis else batch
        doubled = 1 << (finest - 1).bit_length()
        bounds = min(smallest, finest), max(usual, doubled), max(largest, doubled)
        smallest, usual, largest = (max(1, bound * size // finest) for bound in bounds)
        if old := profile.get(name):
            return min(smallest, old.smallest[axis]), usual, max(largest, old.largest[axis])
        return smallest, usual, largest

    return {
        name: Bounds(*zip(*(along(name, axis) for axis in range(len(sizes))), strict=True))
        for name, sizes in free.items()
    }
