"""What happens when a GPU fails in the middle of a job, or gives a result that fails its check."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# A check takes only a sample, so after one fault this process gives no GPU another job.
first_fault: str | None = None


class GpuFault(RuntimeError):
    """A GPU's work cannot be used. The message says what was wrong with it."""


def redone_after_a_fault(job: Callable[P, T]) -> Callable[P, T]:
    """After a GpuFault, call again. "auto" then chooses the CPU, and "cuda" is refused."""

    @wraps(job)
    def guarded(*arguments: P.args, **options: P.kwargs) -> T:
        global first_fault
        try:
            return job(*arguments, **options)
        except GpuFault as fault:
            first_fault = first_fault or str(fault)
        return job(*arguments, **options)

    return guarded
