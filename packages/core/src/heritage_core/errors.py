"""Errors that a user can fix. Each message is one line naming the cause and, if known, the fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias

__all__ = ["first_line", "is_out_of_memory"]

NO_MEMORY = "there is not enough memory for it; shrink it, or close other programs"

_SIGNS_OF_NO_MEMORY = (
    "out of memory",  # CUDA and MPS
    "can't allocate memory",  # torch on Linux and macOS
    "not enough memory",  # torch on Windows
    "cannot allocate memory",  # A failed mmap
    "paging file is too small",  # A failed mmap on Windows
    "insufficient memory",  # OpenCV
    "bad_alloc",
)

PhotoCause: TypeAlias = Literal[
    "damaged", "empty", "raw", "unsupported", "hdr", "pages", "size", "memory", "access", "other"
]


class HeritageError(Exception):
    """Base of every error that the toolkit raises on purpose."""


class PhotoError(HeritageError):
    """A picture, or a folder of pictures, cannot be read.

    The `message` is for people, and the `cause` for programs.
    """

    def __init__(self, message: str, cause: PhotoCause = "other") -> None:
        super().__init__(message)
        self.cause = cause

    @classmethod
    @contextmanager
    def while_processing(cls, photo_name: str) -> Iterator[None]:
        """Turn running out of memory into a PhotoError for `photo_name`, so that a run goes on."""
        try:
            yield
        except Exception as error:
            if isinstance(error, HeritageError) or not is_out_of_memory(error):
                raise
            raise cls(f"{photo_name}: {NO_MEMORY}", "memory") from error


class DatasetError(HeritageError):
    """A file of labels, regions or predictions cannot be read or does not fit its photos."""

    @classmethod
    @contextmanager
    def while_reading(cls, where: str) -> Iterator[str]:
        """Turn a missing key or a value of the wrong type into a DatasetError that names `where`.

        `where` is a place in a file, such as "labels.json, image 3". It is yielded, for reuse.
        """
        try:
            yield where
        except HeritageError:
            raise
        except KeyError as error:
            raise cls(f"{where}: it has no {error}") from error
        except (OverflowError, ValueError) as error:
            raise cls(f"{where}: {error}") from error
        except (AttributeError, IndexError, TypeError) as error:
            raise cls(f"{where}: it is not laid out as its format says ({error})") from error


class TaxonomyError(HeritageError):
    """A taxonomy is malformed, or lacks the label asked for."""


class ModelError(HeritageError):
    """Weights cannot be fetched or loaded, or a model returned something unusable."""


class OutputError(HeritageError):
    """A result cannot be written where it was asked for."""

    @classmethod
    @contextmanager
    def while_writing(cls, path: object) -> Iterator[None]:
        """Turn an OSError, such as a full disk's, into an OutputError that names `path`."""
        try:
            yield
        except OSError as error:
            raise cls(f"{path}: cannot be written ({error.strerror or error})") from error


class SettingsError(HeritageError, ValueError):
    """An argument or setting is out of range, or asks for something this machine lacks."""


def first_line(error: BaseException) -> str:
    """The first line of another library's `error`, to quote in one of ours."""
    return str(error).strip().partition("\n")[0]


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error` is Python's MemoryError, or what torch or OpenCV raises in its place."""
    message = str(error).lower()
    return isinstance(error, MemoryError) or any(sign in message for sign in _SIGNS_OF_NO_MEMORY)
