"""The gpuclust command."""

import io
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gpuclust.app import experiments, job
from gpuclust.backends import BackendUnavailableError

_USER_ERRORS = (
    ValueError,
    OSError,
    MemoryError,
    BackendUnavailableError,
    HydraException,
    OmegaConfBaseException,
)


@hydra.main(version_base="1.3", config_path="pkg://gpuclust.conf", config_name="config")
def _launch(config: DictConfig) -> None:
    context = HydraConfig.get()
    settings: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    run_job = experiments.run_job if "experiment" in settings else job.run_job
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            run_job(settings, Path(context.runtime.output_dir))
    except _USER_ERRORS as error:
        # A sweep goes on, and at its end reports only the first failure.
        if context.mode == RunMode.MULTIRUN:
            print(f"job {context.job.num} failed: {error}", file=sys.stderr)
        raise


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for column names, in any locale
    wants_traceback = os.environ.get("HYDRA_FULL_ERROR") == "1"
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra passes errors on instead of printing them
    try:
        _launch()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
    except _USER_ERRORS as error:
        if wants_traceback:
            raise
        sys.exit(f"error: {_one_line(error)}")


def _one_line(error: BaseException) -> str:
    message = str(error).partition("Config search path")[0].partition("See https://")[0]
    if type(error).__name__ == "OverrideParseException":
        message = (
            f"cannot parse {getattr(error, 'override', '')!r}; a value with a bracket, = or an "
            "accent needs inner quotes, as in \"data.path='a (1).csv'\""
        )
    elif message.startswith("Could not override"):
        message = message.partition("\n")[0] + " There is no such key; --help lists them."
    return " ".join(message.split())
