"""Every error that h5loupe raises. Each also derives from the fitting built-in."""


class Error(Exception):
    """Base of all h5loupe errors. The message names the object, the cause and the next step.

    >>> import h5loupe
    >>> try:
    ...     h5loupe.open("no-such-file.h5")
    ... except h5loupe.Error as error:
    ...     print(isinstance(error, FileNotFoundError))
    True
    """

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return str(self.args[0]) if self.args else ""


class MissingFileError(Error, FileNotFoundError):
    """A file does not exist: the one opened, or one that it names."""


class FolderError(Error, IsADirectoryError):
    """A folder was given where a file is needed."""


class ExistingFileError(Error, FileExistsError):
    """Saving would overwrite a file."""


class AccessError(Error, PermissionError):
    """The system or a server refused access."""


class OutsideError(AccessError):
    """A file names another one outside its folder. `allow=[error.folder]` would permit it."""

    folder: str = ""


class ReadError(Error, OSError):
    """A file or an object cannot be read: not HDF5, damaged, or in need of a missing filter."""


class ChangedError(ReadError):
    """A file changed under a read, or no longer holds what a lazy array was made from."""


class HangError(ReadError, TimeoutError):
    """libhdf5 or a server made no progress in time."""


class BrokenLinkError(ReadError):
    """A link points to an object that does not exist."""


class UnopenedError(ReadError):
    """A file cannot be opened as HDF5 at all."""


class PathError(Error, KeyError):
    """There is no object or attribute of that name."""


class SelectionError(Error, IndexError, ValueError):
    """A selection is malformed or out of range."""


class FieldError(SelectionError, KeyError):
    """A selection names a field that the type does not have."""


class ArgumentError(Error, ValueError):
    """An argument has a value that cannot be used."""


class ConversionError(Error, TypeError, ValueError):
    """A type has no counterpart in the form that was asked for."""


class LimitError(Error, ValueError, MemoryError):
    """A request is past one of `h5loupe.limits`, and was refused before allocating."""


class MissingExtraError(Error, ImportError):
    """An optional dependency is not installed."""

    @classmethod
    def for_extra(cls, extra: str, purpose: str) -> MissingExtraError:
        return cls(
            f"{purpose} needs the '{extra}' extra. "
            f'In your clone of h5loupe, run: pip install ".[{extra}]"'
        )


class CancelledError(Error, RuntimeError):
    """The caller no longer wants the result."""
