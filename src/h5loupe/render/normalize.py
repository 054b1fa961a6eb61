"""Images of any numeric type as levels from 0 to 255."""

import colorsys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.exposure import (
    Exposure,
    Standardisation,
    channel_exposure,
    natural_exposure,
)
from h5loupe.analysis.numbers import finite_sample, real_numbers
from h5loupe.errors import ArgumentError
from h5loupe.labelled.attributes import numbers
from h5loupe.labelled.images.batch import Batch
from h5loupe.labelled.images.layout import DEPTHS
from h5loupe.labelled.images.recognition import stated_bgr, stated_moments
from h5loupe.reader.threads import map_in_threads
from h5loupe.render.encode import Pixels
from h5loupe.render.summary import summary_pixels

MODES = ("auto", "minmax", "percentile", "symmetric", "summary")
SCOPES = ("batch", "image")
COMPOSITE = "composite"

type Channels = int | tuple[int, ...] | str | None

_PIECE = 2**18
_PERCENTILE_SAMPLE = 2**20


@dataclass(frozen=True)
class Look:
    """How values become colours."""

    mode: str = "auto"
    scope: str = "batch"
    channels: Channels = None
    """One channel, three to show as RGB, or "composite". None shows 1, 3 or 4 as they are."""
    bgr: bool = False
    percentiles: tuple[float, float] = (1, 99)
    standardisation: Standardisation | None = None
    colormap: str | None = None
    """For grey images."""
    opacity: float = 0.3
    """Of masks."""

    def __post_init__(self) -> None:
        if isinstance(self.channels, np.ndarray):
            object.__setattr__(self, "channels", tuple(self.channels.ravel().tolist()))
        for name, value, choices in (("mode", self.mode, MODES), ("scope", self.scope, SCOPES)):
            if value not in choices:
                raise ArgumentError(f"There is no {name} {value!r}. Use {', '.join(choices)}.")
        ends = numbers(self.percentiles)
        if len(ends) != 2 or not 0 <= ends[0] < ends[1] <= 100:
            raise ArgumentError(
                f"percentiles must be two rising numbers in 0 to 100, not {self.percentiles!r}."
            )

    @staticmethod
    def for_array(array: Any, around: Sequence[Mapping[str, Any]] = (), **choices: Any) -> Look:
        """What attributes on or `around` the array ask for, unless one of `choices` is not None."""
        places = (getattr(array, "attrs", {}), *around)
        moments = next(filter(None, map(stated_moments, places)), None)
        stated = Look(
            bgr=stated_bgr(array) is not None,
            standardisation=Standardisation(*moments) if moments else None,
        )
        return replace(stated, **{name: v for name, v in choices.items() if v is not None})

    @staticmethod
    def for_batch(batch: Batch, **choices: Any) -> Look:
        """The same, but weights are shown about zero, and the few values of masks spread out."""
        usual: dict[str, Any] = {"mode": "minmax"} if batch.is_mask else {}
        if batch.is_kernel and batch.image_shape:
            channel = None if batch.image_shape[2] in (1, 3) else 0
            usual = {"mode": "symmetric", "colormap": "RdBu_r", "channels": channel}
        given = {name: value for name, value in choices.items() if value is not None}
        return Look.for_array(batch.array, batch.around, **usual | given)


class Levels(NamedTuple):
    pixels: Pixels
    """(N, H, W, C), with a depth of 1, 3 or 4. In memory it is planar if the images were."""
    bad: NDArray[np.bool_] | None
    """(N, H, W): where a channel is not finite. None if nowhere."""


def to_levels(stacks: Sequence[NDArray[Any]], look: Look) -> tuple[list[Levels], str]:
    """Scale (N, H, W, C) stacks as one batch, and say in a few words what range was used."""
    chosen = [_choose(stack, look.channels) for stack in stacks]
    colours = [stack[..., :3] if _has_alpha(stack, look) else stack for stack in chosen]
    shared = _shared_exposure(colours, look)

    def convert(stack: NDArray[Any]) -> Levels:
        step = max(1, _PIECE // max(stack[:1].size, 1))
        pieces = [stack[start : start + step] for start in range(0, len(stack) or 1, step)]
        parts = map_in_threads(lambda piece: _convert(piece, look, shared), pieces)
        return parts[0] if len(parts) == 1 else _joined(parts)

    return map_in_threads(convert, chosen), shared.reason if shared else "each image's own"


def is_planar(images: NDArray[Any]) -> bool:
    """Whether each channel lies together in memory, as in NCHW."""
    return images.strides[-1] > images.strides[-2]


def interleaved(pixels: Pixels) -> Pixels:
    """A copy in C order. Plane by plane is several times as fast as NumPy's own."""
    if not is_planar(pixels):
        return pixels.copy()
    result = np.empty(pixels.shape, np.uint8)
    for channel in range(pixels.shape[-1]):
        result[..., channel] = pixels[..., channel]
    return result


def _choose(stack: NDArray[Any], channels: Channels) -> NDArray[Any]:
    depth = stack.shape[-1]
    if channels is None or channels == COMPOSITE:
        return stack
    wanted: Any = channels if isinstance(channels, tuple | list) else (channels,)
    if len(wanted) not in (1, 3) or not all(
        isinstance(channel, Integral) and -depth <= int(channel) < depth for channel in wanted
    ):
        raise ArgumentError(
            f"channels={channels!r} does not fit images with {depth} channels. "
            f'Give one index, three for red, green and blue, or "{COMPOSITE}".'
        )
    return stack[..., list(wanted)]


def _has_alpha(stack: NDArray[Any], look: Look) -> bool:
    return stack.shape[-1] == 4 and look.channels is None


def _is_composite(stack: NDArray[Any], look: Look) -> bool:
    return look.channels == COMPOSITE or stack.shape[-1] not in DEPTHS


def _shared_exposure(stacks: Sequence[NDArray[Any]], look: Look) -> Exposure | None:
    """None where each image gets its own."""
    if look.scope == "image" or look.mode == "summary":
        return None
    if look.mode == "auto":
        return _automatic(stacks, look)
    if look.mode == "percentile":
        each = _PERCENTILE_SAMPLE // max(len(stacks), 1)
        values = [finite_sample(stack, each) for stack in stacks]
    else:
        values = [np.ravel(_extremes(real_numbers(stack), None)) for stack in stacks if stack.size]
    pooled = np.concatenate([np.empty(0), *values])
    black, white = (float(end) for end in _stated_range(pooled, None, look))
    return Exposure(black, white, f"{black:.4g} to {white:.4g}")


def _automatic(stacks: Sequence[NDArray[Any]], look: Look) -> Exposure:
    scaled = [stack for stack in stacks if stack.dtype != np.uint8]
    if not scaled:
        return Exposure(0, 255, "8-bit, as stored")
    if _is_composite(scaled[0], look) and not look.standardisation:
        return channel_exposure(scaled)
    given = look.standardisation
    if given and look.channels not in (None, COMPOSITE):
        wanted = np.ravel(look.channels)
        parts = [np.take(part, wanted, mode="wrap") for part in (given.mean, given.std)]
        given = Standardisation(tuple(parts[0]), tuple(parts[1]))
    elif given and scaled[0].shape[-1] == 3:
        given = Standardisation(given.mean[:3], given.std[:3])
    return natural_exposure(scaled, given)


def _extremes(values: NDArray[Any], axis: tuple[int, ...] | None) -> tuple[Any, Any]:
    """Of the finite values. Where there are none, the first is above the second."""
    low, high = values.min(axis), values.max(axis)
    if np.isfinite(low).all() and np.isfinite(high).all():
        return low, high
    finite = np.isfinite(values)
    return (
        values.min(axis, where=finite, initial=np.inf),
        values.max(axis, where=finite, initial=-np.inf),
    )


def _stated_range(values: NDArray[Any], axis: tuple[int, ...] | None, look: Look) -> Any:
    """Black and white for the modes other than auto, as one array."""
    if not values.size:
        return np.zeros(2)
    low, high = np.nan_to_num(np.array(_extremes(values, axis), np.float64), posinf=0, neginf=0)
    if look.mode == "symmetric":
        peak = np.maximum(-low, high)
        peak = np.where(peak > 0, peak, 1)
        return np.array([-peak, peak])
    if look.mode == "minmax":
        return np.array([low, high])
    finite = np.isfinite(values)
    if finite.all():
        ends = np.percentile(values, look.percentiles, axis)
    else:
        empty = ~finite.any(axis, keepdims=True)
        ends = np.nanpercentile(
            np.where(finite, values, np.where(empty, 0, np.nan)), look.percentiles, axis
        )
    return np.where(ends[0] < ends[1], ends, [low, high])


def _own_exposures(images: NDArray[Any], look: Look) -> Exposure:
    if look.mode != "auto":
        return Exposure(*_stated_range(images, (1, 2, 3), look).reshape(2, -1, 1, 1, 1))
    ends = np.empty((2, len(images), 1, 1, images.shape[-1]))
    for place in range(len(images)):
        own = _automatic([images[place : place + 1]], look)
        ends[0, place], ends[1, place] = own.black, own.white
    return Exposure(*ends)


def _convert(stack: NDArray[Any], look: Look, shared: Exposure | None) -> Levels:
    if look.mode == "summary":
        pixels, bad = summary_pixels(stack, (255, 0, 0, 255, *[0] * stack.shape[-1])), _bad(stack)
    elif look.mode == "auto" and stack.dtype == np.uint8:
        pixels, bad = stack, None
    else:
        values = real_numbers(stack)
        depth = 3 if _has_alpha(stack, look) else stack.shape[-1]
        exposure = shared or _own_exposures(values[..., :depth], look)
        if depth < stack.shape[-1]:
            exposure = _with_alpha(exposure, values[..., 3])
        pixels, finite = _stretch(values, exposure)
        bad = None if finite else _bad(values)
    if _is_composite(stack, look):
        pixels = _composite(pixels)
    elif look.bgr and look.channels is None and stack.shape[-1] > 1:
        pixels = pixels[..., [2, 1, 0, 3][: stack.shape[-1]]]
    return Levels(pixels, bad)


def _bad(values: NDArray[Any]) -> NDArray[np.bool_] | None:
    finite = np.isfinite(values)
    return None if finite.all() else ~finite.all(axis=-1)


def _stretch(values: NDArray[Any], exposure: Exposure) -> tuple[Pixels, bool]:
    """The levels, and False if some value may not have been finite."""
    black, white = np.asarray(exposure.black, float), np.asarray(exposure.white, float)
    with np.errstate(all="ignore"):
        # Halves, since the difference of two finite numbers can overflow.
        gain = np.where(white > black, 127.5 / (white / 2 - black / 2), 0)
        is_tame = ((gain == 0) | ((gain > 1e-30) & (gain < 1e30))).all()
        kind = np.float32 if is_tame and np.can_cast(values.dtype, np.float32) else np.float64
        black, gain = black.astype(kind), gain.astype(kind)
        if gain.shape[-1:] > (1,) and not is_planar(values):
            # NumPy is slow over a short innermost axis, so a whole row is given its factors.
            black, gain = (np.tile(part, (values.shape[2], 1)) for part in (black, gain))
        scaled = np.subtract(values, black, dtype=kind)
        scaled *= gain
        low, high = scaled.min(initial=0), scaled.max(initial=0)
        if np.isnan(low):
            scaled[np.isnan(scaled)] = 0
        if not -0.5 < low <= high < 255.5:
            scaled.clip(0, 255, out=scaled)
        levels = np.rint(scaled, out=scaled).astype(np.uint8)
    return levels, bool(np.isfinite(low) and np.isfinite(high))


def _with_alpha(colour: Exposure, alpha: NDArray[Any]) -> Exposure:
    black, white = np.zeros((2, len(alpha), 1, 1, 4))
    black[..., :3], white[..., :3] = colour.black, colour.white
    white[..., 3:] = alpha_exposure(alpha).white
    return Exposure(black, white)


def alpha_exposure(alpha: NDArray[Any]) -> Exposure:
    """Opaque is the least of the usual full scales that holds an image's alpha."""
    if alpha.dtype == np.uint8:
        return Exposure(0, 255)
    peaks = _extremes(np.ascontiguousarray(alpha), (1, 2))[1].astype(float).reshape(-1, 1, 1, 1)
    scales = np.array([1, 255, 1023, 4095, 16383, 65535])
    fitting = scales[np.minimum(np.searchsorted(scales * 1.01, peaks), len(scales) - 1)]
    opaque = np.where((peaks > 1.01) & (peaks < 16), peaks, np.maximum(fitting, peaks))
    return Exposure(0, opaque)


def _composite(pixels: Pixels) -> Pixels:
    """Each channel in a hue of its own. Where all are equal, they add up to grey."""
    depth = pixels.shape[-1]
    hues = [1 / 3, 5 / 6] if depth == 2 else np.arange(depth) / depth
    tints = np.array([colorsys.hsv_to_rgb(hue, depth > 1, 1) for hue in hues], np.float32)
    return np.rint(pixels @ (tints / tints.sum(axis=0))).astype(np.uint8)


def _joined(parts: Sequence[Levels]) -> Levels:
    pixels = np.concatenate([part.pixels for part in parts])
    if all(part.bad is None for part in parts):
        return Levels(pixels, None)
    masks = [np.zeros(p.pixels.shape[:3], bool) if p.bad is None else p.bad for p in parts]
    return Levels(pixels, np.concatenate(masks))
