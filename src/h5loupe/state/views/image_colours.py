"""Which colours the values of an image get: the guesses, the limits and their controls."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from h5loupe.analysis.contrast import robust_limits, without_sentinels
from h5loupe.analysis.exposure import Exposure, natural_exposure
from h5loupe.labelled.attributes import numbers, text
from h5loupe.labelled.cf import FILLS
from h5loupe.labelled.images import words
from h5loupe.labelled.images.guess import source_of
from h5loupe.labelled.images.recognition import stated_bgr
from h5loupe.render.colour import (
    SCALES,
    Categories,
    Gradient,
    Scale,
    bad_colour,
    colormap_names,
    fitting_scale,
)
from h5loupe.render.encode import Pixels
from h5loupe.render.normalize import Look, alpha_exposure
from h5loupe.render.reduce import Method
from h5loupe.render.text import printable
from h5loupe.render.ticks import Ruler
from h5loupe.state.controls import Choice, Control, Number, Toggle
from h5loupe.state.views.coordinates import title_of
from h5loupe.state.views.image_plane import Binned, Plane, Spread
from h5loupe.state.views.typed_limits import Limits

DISTINCT = "distinct"
_CONTRASTS = ("robust", "full range", "symmetric")
_METHODS = (("mean", "mean"), ("maximum", "max"), ("minimum", "min"))
_MOST_CLASSES = 24
_MOST_AVERAGED = 2**30
_PROBED = (192, 192)


@dataclass(frozen=True)
class Colours:
    plane: Plane

    @property
    def colormap(self) -> str:
        """A name of matplotlib's, or `DISTINCT`."""
        if self.plane.is_colour:
            return "gray"
        chosen = self._setting("image colormap")
        if chosen and (chosen != DISTINCT or self._is_whole):
            return chosen
        if self._class_reason:
            return DISTINCT
        if self._setting("image contrast") == "symmetric":
            return "RdBu_r"
        if self.plane.part.component == "phase":
            return "twilight"
        return "gray" if "IMAGE_SUBCLASS" in self.plane.part.array.attrs else "viridis"

    @property
    def method(self) -> Method:
        """The mean of two classes would be a third, and that of a vast plane would hide all."""
        is_vast = math.prod(self.plane.part.shape) > _MOST_AVERAGED and not self.plane.is_colour
        chosen = self._setting("image reduction", "max" if is_vast else "mean")
        return "max" if self.colormap == DISTINCT and chosen == "mean" else chosen

    @property
    def limits(self) -> Limits:
        """Those that the user has set."""
        return self._setting("image limits", (None, None))

    @property
    def has_fill(self) -> bool:
        return any(self.plane.part.array.encoding.get(name) is not None for name in FILLS)

    def look_for_classes(self) -> None:
        """Classes are few whole numbers in patches. The first plane that can tell settles it."""
        part = self.plane.part
        if not self._is_whole or self._class_reason or "classes" in self._findings:
            return
        values = part[part.sample_key(_PROBED)]
        if len(present := np.unique(without_sentinels(values[np.isfinite(values)]))) < 2:
            return
        foreground = (values[:, 1:] > present[0]) & (values[:, 1:] <= present[-1])
        alike = (values[:, 1:] == values[:, :-1])[foreground].sum() > 0.7 * foreground.sum()
        stepless = len(present) > 8 and np.nanmax(np.abs(np.diff(values * 1.0)), initial=0) <= 1
        are_classes = alike and len(present) <= _MOST_CLASSES and not stepless
        self._findings["classes"] = "a few integers, in patches" if are_classes else ""

    def colouring(self, spread: Spread, binned: Binned) -> Gradient | Categories:
        return (
            self._categories(spread, binned) if self.colormap == DISTINCT else self.gradient(spread)
        )

    def gradient(self, spread: Spread) -> Gradient:
        scale = fitting_scale(self._setting("image scale", "linear"), spread.sample, spread.high)
        low, high = self._automatic_limits(spread, scale)
        set_low, set_high = (
            None if limit is None or (scale.name == "log" and limit <= 0) else limit
            for limit in self.limits
        )
        low = min(low, high if set_high is None else set_high) if set_low is None else set_low
        high = max(high, low) if set_high is None else set_high
        return Gradient(low, high, self.colormap, scale, self.has_fill and not self.plane.is_colour)

    def ruler(self, gradient: Gradient, spread: Spread) -> Ruler:
        """For the colour bar: the limits, and some room to drag them where there are values."""
        scale, part = gradient.scale, self.plane.part
        low, high = self._automatic_limits(spread, scale)
        below, above = scale.between([-0.25, 1.25], low, high).tolist()
        low = min(low, gradient.low, float(np.fmin(low, np.maximum(below, spread.low))))
        high = max(high, gradient.high, float(np.fmax(high, np.minimum(above, spread.high))))
        return Ruler(low, high, title_of(part.array, part.component), scale, self._is_whole)

    def photograph(self, values: NDArray[Any], gradient: Gradient, spread: Spread) -> Pixels:
        """RGB or RGBA bytes. Until the user sets the contrast, they are those of the grid."""
        black, white = gradient.low, gradient.high
        if self.limits == (None, None) and (exposure := self._exposure(spread)):
            black, white = exposure.black, exposure.white
        shares = np.empty(values.shape)
        for channel, ends in enumerate(np.broadcast(black, white, range(3))):
            shares[..., channel] = gradient.scale.fractions(values[..., channel], *ends[:2])
        if values.shape[-1] == 4:
            alpha = spread.thumbnail[None, ..., 3]
            opaque = 255 if self.plane.part.dtype == np.uint8 else alpha_exposure(alpha).white
            shares[..., 3] = values[..., 3] / np.squeeze(opaque)
        with np.errstate(invalid="ignore"):
            pixels = (np.clip(shares, 0, 1) * 255 + 0.5).astype(np.uint8)
        if self._is_bgr:
            pixels[..., :3] = pixels[..., 2::-1]
        if spread.bad or spread.sampled:
            bad = ~np.isfinite(values).all(axis=-1)
            pixels[bad] = (*bad_colour(pixels[::16, ::16, :3].reshape(-1, 3)), 255)[
                : values.shape[-1]
            ]
        return pixels

    def controls(self) -> list[Control]:
        controls: list[Control] = []
        if self.plane.is_colour:
            reason = stated_bgr(self.plane.part.array) or ""
            controls.append(
                Toggle("image bgr", "BGR", self._is_bgr, reason=reason, rare=not reason)
            )
        else:
            names = (*([DISTINCT] if self._is_whole else []), *colormap_names())
            reason = "" if self._setting("image colormap") else self._class_reason
            controls.append(
                Choice("image colormap", "Colormap", self.colormap, _named(names), reason=reason)
            )
        if self.colormap != DISTINCT:
            low, high = self.limits
            contrast = self._setting("image contrast", "robust")
            controls += [
                Choice(
                    "image scale", "Scale", self._setting("image scale", "linear"), _named(SCALES)
                ),
                Choice("image contrast", "Contrast", contrast, _named(_CONTRASTS), rare=True),
                Toggle("image lock", "Lock", self.limits != (None, None)),
                Number("image low", "Low", low, "auto", rare=True),
                Number("image high", "High", high, "auto", rare=True),
            ]
        methods = _METHODS[self.colormap == DISTINCT :]
        is_small = max(self.plane.part.shape) <= 400
        return [
            *controls,
            Choice("image reduction", "Reduce by", self.method, methods, rare=is_small),
        ]

    def _setting(self, name: str, default: Any = None) -> Any:
        return self.plane.showing.setting(name, default)

    @property
    def _findings(self) -> dict[str, str]:
        return self.plane.showing.subject.memo("image findings", dict)

    @property
    def _is_bgr(self) -> bool:
        return self._setting("image bgr", bool(stated_bgr(self.plane.part.array)))

    @property
    def _is_whole(self) -> bool:
        """Whether the values are integers, if perhaps decoded to floats for the sake of a mask."""
        showing = self.plane.showing
        if self.plane.is_colour or (showing.state.projection or (0, "max"))[1] != "max":
            return False
        return self.plane.part.dtype.kind in "biu" or showing.subject.exact is not None

    @property
    def _class_names(self) -> dict[int, str]:
        stored, attrs = self.plane.showing.subject.type, self.plane.part.array.attrs
        if self.plane.part.dtype.kind == "b":
            return {0: "False", 1: "True"}
        if stored and stored.kind == "enum":
            return {value: name for name, value in stored.members.items()}
        meanings = (text(attrs.get("flag_meanings")) or "").split()
        flags = [int(flag) for flag in numbers(attrs.get("flag_values")) if flag % 1 == 0]
        return dict(zip(flags, meanings, strict=False))

    @property
    def _class_reason(self) -> str:
        if not self._is_whole:
            return ""
        if self._class_names:
            return "the values have names"
        if words.words(str(self.plane.part.array.name)) & words.CLASS_MAP:
            return "from the name"
        return self._findings.get("classes", "")

    def _categories(self, spread: Spread, binned: Binned) -> Categories:
        present = np.union1d(np.unique(spread.sample), np.unique(binned.values))
        names = self._class_names
        values = {*map(int, present[np.isfinite(present)].tolist())}
        ordered = tuple(sorted(values | names.keys() if len(names) <= _MOST_CLASSES else values))
        listed = ordered[:100]
        return Categories(
            ordered, tuple(printable(names.get(value, str(value))) for value in listed)
        )

    def _exposure(self, spread: Spread) -> Exposure | None:
        """For a colour picture whose scale and contrast are as they came."""
        chosen = self._setting("image scale", "linear"), self._setting("image contrast", "robust")
        if not self.plane.is_colour or chosen != ("linear", "robust"):
            return None
        if self.plane.part.dtype == np.uint8:
            return Exposure(0, 255)
        subject = self.plane.showing.subject
        around = subject.memo("attributes around", lambda: source_of(subject.array).around)
        stated = Look.for_array(self.plane.part.array, around).standardisation
        return natural_exposure([spread.thumbnail[None, ..., :3]], stated)

    def _automatic_limits(self, spread: Spread, scale: Scale) -> tuple[float, float]:
        contrast = self._setting("image contrast", "robust")
        if exposure := self._exposure(spread):
            return float(np.min(exposure.black)), float(np.max(exposure.white))
        if self.plane.part.component == "phase" and contrast == "robust" and scale.name != "log":
            return -math.pi, math.pi
        if math.isnan(spread.low):
            return (1.0, 10.0) if scale.name == "log" else (0.0, 1.0)
        # Before the scale, which may bring a sentinel close to the rest.
        sample = without_sentinels(spread.sample)
        low, high = float(spread.low), float(spread.high)
        if scale.name == "log":
            sample = sample[sample > 0]
            low = low if low > 0 else float(sample.min()) if sample.size else high / 10
        if contrast != "full range" and (robust := robust_limits(scale.forward(sample))):
            # A sample may miss the last few values, which are no outliers if they lie close.
            first, last = scale.fractions([low, high], *scale.inverse(robust))
            if robust[0] != robust[1]:
                low = low if first > -0.05 else float(scale.inverse(robust[0]))
                high = high if last < 1.05 else float(scale.inverse(robust[1]))
        if contrast == "symmetric" and scale.name != "log":
            low, high = -max(-low, high), max(-low, high)
        elif low == high == 0:
            return 0.0, 1.0
        return scale.around(low) if low / 2 == high / 2 else (low, high)


def _named(names: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    return tuple((name, name) for name in names)
