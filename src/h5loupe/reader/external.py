"""The raw files behind a dataset with external storage, as one run of bytes."""

from collections.abc import Sequence

from h5loupe.errors import ReadError
from h5loupe.hdf5.containment import locate
from h5loupe.hdf5.records import Placement, Segment
from h5loupe.reader.contiguous import Bytes
from h5loupe.reader.sources import LocalSource
from h5loupe.reader.visit import Visit


def external_bytes(visit: Visit, place: Placement) -> Bytes:
    """Only the files that a read touches have to exist."""
    sources: dict[str, LocalSource] = {}

    def read_segment(segment: Segment, start: int, out: memoryview) -> None:
        if segment.file not in sources:
            path = locate(segment.file, place.file, visit.target, visit.seen)
            sources[segment.file] = LocalSource(path)
        source = sources[segment.file]
        version, end = source.version(), segment.offset + start + len(out)
        if version.size < end:
            raise ReadError(
                f"its raw file {segment.file!r} is too short: it has {version.size:,} bytes, "
                f"and {end:,} are needed. Fetch that file again."
            )
        source.read_into(version, [segment.offset + start], [len(out)], out)

    def read_into(offsets: Sequence[int], sizes: Sequence[int], out: memoryview) -> None:
        for start, size in zip(offsets, sizes, strict=True):
            for segment in place.segments:
                if size and start < segment.size:
                    count = min(size, segment.size - start)
                    read_segment(segment, start, out[:count])
                    out, size = out[count:], size - count
                start = max(start - segment.size, 0)
            if size:
                raise ReadError("its raw files are declared smaller than its shape needs.")

    # A gap could lie in a file that is missing.
    gap_bytes = LocalSource.gap_bytes if len(place.segments) == 1 else 0
    return Bytes(read_into, LocalSource.batch_bytes, gap_bytes)
