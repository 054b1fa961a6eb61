"""Blocks of whole stored chunks, large enough that handling one costs little beside reading it."""

import math
from collections.abc import Sequence


def merged_block(
    shape: Sequence[int], chunks: Sequence[int], item_bytes: int, block_bytes: int
) -> tuple[int, ...]:
    """The chunk shape, multiplied from the last axis on while it stays within `block_bytes`."""
    block = [max(1, min(chunk, length)) for chunk, length in zip(chunks, shape, strict=True)]
    for axis in reversed(range(len(shape))):
        room = max(1, block_bytes // (math.prod(block) * max(1, item_bytes)))
        block[axis] = max(1, min(shape[axis], block[axis] * room))
    return tuple(block)
