"""Range, moments and counts of special values, streamed block by block."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.blocks import Progress, map_blocks
from h5loupe.analysis.numbers import in_memory_order, real_numbers
from h5loupe.reader.threads import map_in_threads

# A piece stays in the processor's cache over the several passes that it takes.
_PIECE = 2**17
# BLAS starts no threads for a row this short, and NumPy frees the GIL only for over 500 rows.
_ROW = 2**7
_ONES = np.ones(_ROW)


@dataclass(frozen=True)
class Stats:
    """What `h5loupe.stats` returns.

    `count` is the number of elements. `min`, `max`, `mean` and `std` are over the finite ones, and
    NaN if there are none. The range of integers is exact.

    >>> import h5loupe
    >>> h5loupe.stats([0, 1, 2, float("inf")]).finite
    3
    """

    count: int
    min: float
    max: float
    mean: float
    std: float
    nan: int
    inf: int
    zeros: int

    @property
    def finite(self) -> int:
        return self.count - self.nan - self.inf


@dataclass(frozen=True, slots=True)
class Sums:
    """Sums are fractions, so merging them loses nothing and their order does not matter."""

    finite: int = 0
    nan: int = 0
    inf: int = 0
    zeros: int = 0
    low: Any = math.inf
    high: Any = -math.inf
    total: Fraction | int = 0
    squares: Fraction | int = 0


def stats_of(array: Any, progress: Progress | None = None) -> Stats:
    """Summarise a numeric NumPy, xarray or dask array. Complex numbers count as amplitudes."""
    return summarise(part for _, part in map_blocks(sum_block, array, progress=progress))


def summarise(parts: Iterable[Sums]) -> Stats:
    """The statistics of several blocks, from what `sum_block` gave for each."""
    sums = _merge(parts)
    count = sums.finite + sums.nan + sums.inf
    if not sums.finite:
        return Stats(count, math.nan, math.nan, math.nan, math.nan, sums.nan, sums.inf, 0)
    mean = Fraction(sums.total, sums.finite)
    std = _square_root(Fraction(sums.squares, sums.finite) - mean**2)
    return Stats(count, sums.low, sums.high, _float(mean), std, sums.nan, sums.inf, sums.zeros)


def _merge(parts: Iterable[Sums]) -> Sums:
    merged = Sums()
    for part in parts:
        merged = Sums(
            merged.finite + part.finite,
            merged.nan + part.nan,
            merged.inf + part.inf,
            merged.zeros + part.zeros,
            min(merged.low, part.low),
            max(merged.high, part.high),
            merged.total + part.total,
            merged.squares + part.squares,
        )
    return merged


def sum_block(block: NDArray[Any]) -> Sums:
    return _merge(map_in_threads(_sum_piece, list(_pieces(in_memory_order(block)))))


def _pieces(block: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Views, so that a strided block is copied piece by piece, and on every core."""
    if block.size <= _PIECE:
        yield block
    elif block[0].size > _PIECE:
        for part in block:
            yield from _pieces(part)
    else:
        step = _PIECE // block[0].size
        yield from (block[start : start + step] for start in range(0, len(block), step))


def _sum_piece(piece: NDArray[Any]) -> Sums:
    values = real_numbers(piece.reshape(-1))
    low, high = values.min(), values.max()
    nan = inf = 0
    if not (np.isfinite(low) and np.isfinite(high)):
        nan = int(np.count_nonzero(np.isnan(values)))
        values = values[np.isfinite(values)]
        inf = piece.size - values.size - nan
        if not values.size:
            return Sums(nan=nan, inf=inf)
        low, high = values.min(), values.max()
    zeros = int(np.count_nonzero(values == 0)) if low <= 0 <= high else 0
    powers = _float_powers if values.dtype.kind == "f" else _integer_powers
    return Sums(values.size, nan, inf, zeros, low.item(), high.item(), *powers(values, low, high))


def _integer_powers(values: NDArray[Any], low: Any, high: Any) -> tuple[int, int]:
    """The sum of the values, exactly, and of their squares."""
    if max(-int(low), int(high)) <= 2**16:
        total, squares = _row_sums(values)
        return int(total), int(squares)
    above = (values - low).view(f"u{values.itemsize}")
    total, squares = _row_sums(above)
    if total >= 2**53:
        exact = (int((above >> 32).sum()) << 32) + int((above & 0xFFFFFFFF).sum())
        return _shifted(values.size, exact, int(squares), int(low))
    return _shifted(values.size, int(total), int(squares), int(low))


def _float_powers(values: NDArray[Any], low: Any, high: Any) -> tuple[Fraction, Fraction]:
    """The sum of the values and of their squares, which neither cancel nor overflow."""
    exponent = int(np.frexp(max(-low, high))[1])
    if abs(exponent) > 400:
        total, squares = _float_powers(*(np.ldexp(part, -exponent) for part in (values, low, high)))
        return total * Fraction(2) ** exponent, squares * Fraction(4) ** exponent
    if min(abs(low), abs(high)) <= high / 2 - low / 2 or low < 0 < high:
        about_zero = _row_sums(values)
        return Fraction(about_zero[0]), Fraction(about_zero[1])
    above = _row_sums(np.subtract(values, low, dtype=np.result_type(values, np.float64)))
    origin = Fraction(*low.as_integer_ratio())
    return _shifted(values.size, Fraction(above[0]), Fraction(above[1]), origin)


def _shifted(count: int, total: Any, squares: Any, origin: Any) -> tuple[Any, Any]:
    """Sums about zero, from sums about `origin`."""
    return total + count * origin, squares + origin * (2 * total + count * origin)


def _row_sums(values: NDArray[Any]) -> tuple[float, float]:
    wide = values.astype(np.float64, copy=False)
    split = wide.size - wide.size % _ROW
    rows, rest = wide[:split].reshape(-1, _ROW), wide[split:]
    total = np.vecdot(rows, _ONES).sum() + rest.sum()
    return float(total), float(np.vecdot(rows, rows).sum() + rest @ rest)


def _square_root(variance: Fraction) -> float:
    """Also of a variance that is itself beyond the range of a float."""
    if variance <= 0:
        return 0.0
    half = (variance.numerator.bit_length() - variance.denominator.bit_length()) // 2
    return _float(Fraction(math.sqrt(variance / Fraction(4) ** half)) * Fraction(2) ** half)


def _float(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
