"""OpenCV type codes. Versions 4 and 5 pack the depth and the channel count differently."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from h5loupe.dtypes.table import ROWS_BY_NAME, TABLE, Row, names_with
from h5loupe.errors import ArgumentError, ConversionError


class _Scheme(NamedTuple):
    version: int
    depths: int
    most_channels: int

    @property
    def column(self) -> str:
        return f"opencv{self.version}"


_SCHEMES = {4: _Scheme(4, 8, 512), 5: _Scheme(5, 32, 128)}


def code_of(name: str, channels: int, version: int | str | None) -> int:
    channels = _whole(channels, "The number of channels")

    def encode(scheme: _Scheme) -> int:
        depth = getattr(ROWS_BY_NAME.get(name), scheme.column, None)
        if depth is None:
            raise ConversionError(
                f"OpenCV {scheme.version} has no type for {name}. "
                f"It has one for: {names_with(scheme.column)}."
            )
        if not 1 <= channels <= scheme.most_channels:
            raise ConversionError(
                f"OpenCV {scheme.version} takes 1 to {scheme.most_channels} channels, "
                f"not {channels}."
            )
        return depth + scheme.depths * (channels - 1)

    return _in_version(encode, version, f"the code of {channels}-channel {name}")


def row_of(code: int, version: int | str | None) -> Row:
    code = _whole(code, "An OpenCV type code")

    def decode(scheme: _Scheme) -> Row:
        if 0 <= code < scheme.depths * scheme.most_channels:
            # From the end: OpenCV 4 keeps booleans in depth 0, which is uint8.
            for row in reversed(TABLE):
                if getattr(row, scheme.column) == code % scheme.depths:
                    return row
        raise ConversionError(
            f"{code} is not a type code of OpenCV {scheme.version}, "
            f"which has codes for: {names_with(scheme.column)}."
        )

    return _in_version(decode, version, f"the meaning of code {code}")


def _in_version[T](convert: Callable[[_Scheme], T], version: int | str | None, subject: str) -> T:
    if version is None:
        try:
            import cv2
        except ImportError:
            return _in_both_versions(convert, subject)
        version = cv2.__version__
    for scheme in _SCHEMES.values():
        if str(version).partition(".")[0] == str(scheme.version):
            return convert(scheme)
    raise ArgumentError(f"The OpenCV version must be 4 or 5, not {version!r}.")


def _in_both_versions[T](convert: Callable[[_Scheme], T], subject: str) -> T:
    answers, refusals = [], []
    for scheme in _SCHEMES.values():
        try:
            answers.append(convert(scheme))
        except ConversionError as error:
            refusals.append(error)
    if not answers:
        raise refusals[-1]
    if refusals or answers[0] != answers[1]:
        raise ConversionError(
            f"OpenCV 4 and 5 differ on {subject}, and cv2 is not installed. "
            "Pass version=4 or version=5."
        )
    return answers[0]


def _whole(value: int, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ConversionError(f"{what} must be an integer, not {value!r}.") from None
