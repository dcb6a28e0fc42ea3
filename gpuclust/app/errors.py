"""Report a user's mistake in one line, without a traceback."""

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from gpuclust.backends import BackendUnavailableError
from gpuclust.data.readings import ColumnsError


class JobError(Exception):
    """A job of a sweep failed, and its folder says why."""


_MISTAKES = (ValueError, OSError, MemoryError, BackendUnavailableError, JobError)
_KEY_HINTS = {"data": " for this data (a file needs data=file)", "model": " for every chosen model"}
# An error from one of these libraries is about the command that was typed.
_LAUNCHERS = ("hydra", "omegaconf", "submitit", "joblib")


def is_mistake(error: BaseException) -> bool:
    """Tell a user's mistake from a fault in the code, which deserves its traceback."""
    return isinstance(error, _MISTAKES) or type(error).__module__.partition(".")[0] in _LAUNCHERS


def one_line(error: BaseException) -> str:
    """Shorten an error to one line, and replace Hydra's advice with some that fits here."""
    message = str(error).partition("Config search path")[0].partition("See https://")[0]
    override = getattr(error, "override", "")
    if type(error).__name__ == "OverrideParseException" and "=" not in override:
        message = f"{override!r} is not key=value; for a file, write data=file data.path={override}"
    elif type(error).__name__ == "OverrideParseException":
        message = (
            f"cannot parse {override!r}; a value with a bracket, = or an accent needs inner "
            "quotes, as in \"data.path='a (1).csv'\""
        )
    elif message.startswith("Could not override 'model.estimator."):
        key = message.split("'")[1]
        message = f"an argument of the estimator needs a + before it, as in +{key}=..."
    elif message.startswith("Could not override"):
        hint = _KEY_HINTS.get(message.partition("'")[2].partition(".")[0], "")
        message = message.partition("\n")[0] + f" There is no such key{hint}; --help lists them."
    elif message.startswith("Ambiguous value"):
        message = (
            message.partition("\n")[0] + ". Add -m to sweep over it, or write a list as [a,b]."
        )
    elif "hydra/launcher/submitit" in message and "Could not" in message:
        message = "this launcher needs submitit; install gpuclust with its slurm extra"
    elif isinstance(error, MemoryError) and not isinstance(error, ValueError):
        message = f"out of memory. {message}"
    elif not is_mistake(error):
        message = f"{type(error).__name__}: {message}"
    return " ".join(message.split())


@contextmanager
def as_a_command() -> Iterator[None]:
    """Turn a mistake into one line and a non-zero exit, unless HYDRA_FULL_ERROR is 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A column's name may have characters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    wants_traceback = os.environ.get("HYDRA_FULL_ERROR") == "1"
    try:
        yield
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        if wants_traceback or not is_mistake(error):
            raise
        sys.exit(f"error: {error if isinstance(error, ColumnsError) else one_line(error)}")
