"""Turn what libhdf5 raises into errors that name the object, the cause and the next step."""

import copy
import os
import re
from typing import BinaryIO

from h5loupe.errors import AccessError, Error, LimitError, ReadError, UnopenedError

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_OTHER_FORMATS = {
    rb"\Z": "is empty. If it is still being written or copied, wait for that to end.",
    rb"(\xef\xbb\xbf)?\s*<(?i:!doctype html|html|head|body)": (
        "is an HTML page, not HDF5. The download probably saved an error or sign-in page: "
        "fetch the raw file."
    ),
    rb"version https://git-lfs": "is a Git LFS pointer, not HDF5. Run `git lfs pull` for the data.",
    rb"\x0e\x03\x13\x01": "is an HDF4 file, not HDF5. Convert it with h4toh5, or use pyhdf.",
    rb"CDF[\x01\x02\x05]": (
        "is a netCDF-3 file, not HDF5. Read it with xarray's netcdf4 or scipy engine, "
        "or convert it with `nccopy -k nc4`."
    ),
    rb"MATLAB 5\.0": (
        "is an older MATLAB .mat file (before version 7.3), not HDF5. Read it with "
        "scipy.io.loadmat, or save it again with -v7.3."
    ),
    rb"PK\x03\x04(?s:.{26})(metadata\.json|config\.json|model\.weights\.h5)": (
        "is a zipped .keras archive, not HDF5. Unzip it and open model.weights.h5."
    ),
    rb"PK\x03\x04": "is a zip archive (as .keras and .npz files are), not HDF5. Unzip it first.",
    rb"\x1f\x8b": "is a gzip archive, not HDF5. Unpack it first.",
    rb"\x93NUMPY": "is a NumPy .npy file, not HDF5. Read it with numpy.load.",
}


def explain_unopened(path: str, cause: Exception, stream: BinaryIO | None) -> Error:
    """Say what a file is, given that libhdf5 refused it."""
    name, reason = os.path.basename(path), str(cause)
    if isinstance(cause, PermissionError):
        return AccessError(f"{name} may not be read by this user. Check its permissions.")
    if "driver should be used" in reason or _has_companion(path):
        advice = (
            "is one part of a family or split file. Open it with that h5py driver, "
            "and pass the h5py.File to h5loupe."
        )
    elif sizes := re.search(r"truncated file: eof = (\d+).*stored_eof = (\d+)", reason):
        advice = (
            f"is truncated: it has {int(sizes[1]):,} of its {int(sizes[2]):,} bytes. If it is "
            "being written or copied, wait for that to end; if not, fetch it again."
        )
    elif "already open for write" in reason:
        advice = (
            "is marked as open for writing, without SWMR. Wait until its writer closes it; "
            "if the writer was killed, run `h5clear -s` on a copy."
        )
    elif "signature not found" in reason:
        advice = _what_it_is(_head(path, stream))
    else:
        advice = f"cannot be opened ({_detail(cause)}). It may be damaged or half written."
    return UnopenedError(f"{name} {advice}")


def explain(subject: str, cause: Exception) -> Error:
    """An error about `subject`. Our own errors carry a clause that completes the sentence."""
    if isinstance(cause, UnopenedError):
        return copy.copy(cause)
    if isinstance(cause, Error):
        error = copy.copy(cause)
        error.args = (f"{subject} cannot be read: {cause}",)
        return error
    if isinstance(cause, MemoryError):
        return LimitError(f"{subject} cannot be read: it needs more memory than there is.")
    return ReadError(f"{subject} cannot be read: {damage(cause)}")


def damage(cause: Exception) -> str:
    return f"{_detail(cause)}. The file may be damaged; compare it with its source."


def _detail(cause: Exception) -> str:
    """libhdf5 wraps the cause in "Unable to do something (...)"."""
    message = str(cause.args[-1]) if len(cause.args) == 1 else str(cause)
    inner = re.fullmatch(r"[^(]*\((.+)\)", message, re.DOTALL)
    return (inner[1] if inner else message)[:300].rstrip(".") or type(cause).__name__


def _has_companion(path: str) -> bool:
    """Whether the first part of a family, or the other half of a split file, lies beside it."""
    if split := re.fullmatch(r"(.*)-([mr])\.h5", path):
        return os.path.isfile(f"{split[1]}-{'r' if split[2] == 'm' else 'm'}.h5")
    numbered = re.fullmatch(r"(.*?)(\d+)(\.\w+)", path)
    if not numbered:
        return False
    first, second = (f"{numbered[1]}{n:0{len(numbered[2])}}{numbered[3]}" for n in (0, 1))
    if not (os.path.isfile(first) and os.path.isfile(second)):
        return False
    # A family's parts are of one size, and only the first has a signature.
    signed = [_head(part, None).startswith(_SIGNATURE) for part in (first, second)]
    return signed == [True, False] and os.path.getsize(first) == os.path.getsize(second)


def _head(path: str, stream: BinaryIO | None) -> bytes:
    if stream is None:
        with open(path, "rb") as file:
            return file.read(512)
    stream.seek(0)
    return stream.read(512)


def _what_it_is(head: bytes) -> str:
    for signature, advice in _OTHER_FORMATS.items():
        if re.match(signature, head):
            return advice
    return f"is not an HDF5 file: it has no HDF5 signature, and starts with {head[:16]!r}."
