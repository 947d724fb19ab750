"""What users are told: errors that they can put right, and notes on what was assumed."""

import difflib
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import TracebackType

note = logging.getLogger("octmonai").warning


class InputError(ValueError):
    """A problem that the user can fix. The message names the file, the cause and the remedy."""


@contextmanager
def naming_file(source: object) -> Iterator[None]:
    """Name `source` in errors from code that sees only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


@contextmanager
def reading(source: object, remedy: str, private: bool = False) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an `InputError`.

    `private` leaves out the library's words, which may quote a patient's details.
    """
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:
        words = "" if private else " ".join(str(error).split())[:200].rstrip(".")
        cause = words or type(error).__name__
        raise InputError(f"{source} cannot be read: {cause}. {remedy}") from None


@contextmanager
def without_notes() -> Iterator[None]:
    logger = logging.getLogger("octmonai")
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before


def suggestion(word: str, known: Iterable[str]) -> str:
    """
    >>> suggestion("bit_dept", ["samples", "bit_depth"])
    'Did you mean bit_depth?'
    """
    known = sorted(known)
    close = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."


def explain(error: BaseException | None) -> str | None:
    """One line for an error that is no bug of ours, however deeply MONAI has wrapped it."""
    while error is not None:
        if isinstance(error, InputError):
            return str(error)
        if isinstance(error, OSError) and error.strerror:
            where = f"{error.filename}: " if error.filename else ""
            return f"{where}{error.strerror}. Check the path, its permissions and the free space."
        error = error.__cause__
    return None


def print_notes() -> logging.Handler:
    """For a program's entry point: print each note once. Returns the handler that does."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("note: %(message)s"))
    printed: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        seen = record.getMessage() in printed
        printed.add(record.getMessage())
        return not seen

    handler.addFilter(is_new)
    logging.getLogger("octmonai").addHandler(handler)
    return handler


def print_errors_as_one_line() -> None:
    """For a program's entry point: end on a user's mistake with a line, not a traceback."""

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt):
            print("interrupted", file=sys.stderr)
        elif message := explain(error):
            print(f"error: {message}", file=sys.stderr)
        else:
            sys.__excepthook__(kind, error, trace)

    sys.excepthook = hook
