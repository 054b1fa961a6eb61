"""One dataset's decoded chunks in the cache, by their row-major numbers."""

import numpy as np

from h5loupe.hdf5.records import Placement
from h5loupe.reader.cache import ENTRY_BYTES, decoded_chunks
from h5loupe.reader.visit import Visit


class KeptChunks:
    def __init__(self, visit: Visit, place: Placement) -> None:
        holder = visit.seen.get(place.file)
        self.may_keep = visit.may_cache and (holder is None or holder.settled)
        self._key = (visit.source.location, visit.version, holder, visit.target, place.address)

    def get(self, number: int) -> np.ndarray | None:
        block = self.may_keep and decoded_chunks.get((*self._key, number))
        chunks = block and decoded_chunks.get(block)
        return chunks[number] if chunks else None

    def keep(self, chunks: dict[int, np.ndarray]) -> None:
        """They may share one block of memory, so they enter and leave the cache as one."""
        if chunks and self.may_keep:
            block = (*self._key, "block", object())
            decoded_chunks.put(block, chunks, sum(chunk.nbytes for chunk in chunks.values()))
            for number in chunks:
                decoded_chunks.put((*self._key, number), block, ENTRY_BYTES)
