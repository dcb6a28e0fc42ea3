"""The gpuclust command."""

import os
from contextlib import chdir, nullcontext, suppress
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from gpuclust.app import errors, experiments, job, run_folder
from gpuclust.app.reports.command import gather
from gpuclust.app.settings import Settings, tidy
from gpuclust.app.sweeps import devices, launchers, supervisor

OmegaConf.register_new_resolver("jobs_at_once", devices.jobs_at_once, replace=True)


class _PastHydra(BaseException):
    """Carries an error out, since Hydra adds a line of its own to any that it catches."""


class NoteSweep(Callback):
    """Keeps the folder for main, which reports on it once Hydra has returned."""

    folders: ClassVar[list[Path]] = []

    def on_multirun_start(self, config: Any, **_: Any) -> None:
        self.folders.append(Path(str(config.hydra.sweep.dir)))


@hydra.main(version_base="1.3", config_path="pkg://gpuclust.conf", config_name="config")
def _launch(config: DictConfig) -> None:
    context = HydraConfig.get()
    # Paths are relative to where the command was typed, even if Hydra has left that folder.
    with chdir(context.runtime.cwd) if context.job.chdir else nullcontext():
        _run(config, context)


def _run(config: DictConfig, context: Any) -> None:
    folder = Path(context.runtime.output_dir)
    if context.mode == RunMode.MULTIRUN:
        sweep, launcher = Path(str(context.sweep.dir)).absolute(), context.launcher._target_
        supervisor.run(_settings(config), context.job.num, folder, sweep, launcher)
        return
    try:
        _run_alone(_settings(config), folder)
    except Exception as error:
        raise _PastHydra(error) from None


def _settings(config: DictConfig) -> Settings:
    return tidy(OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


def _run_alone(settings: Settings, folder: Path) -> None:
    if settings["time_limit"] is not None:
        raise ValueError("time_limit is for the jobs of a sweep; add -m")
    job.run(settings, folder)
    if "experiment" in settings:
        print(experiments.report([run_folder.peek(folder).document], folder))


def main() -> None:
    NoteSweep.folders.clear()
    with errors.as_a_command():
        os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra passes errors on
        try:
            with launchers.past_failures():
                _launch()
        except _PastHydra as carrier:
            raise carrier.args[0] from None
        except errors.JobError:
            with suppress(FileNotFoundError):  # every task may have died before it began
                _gather_sweep()
            raise
        _gather_sweep()


def _gather_sweep() -> None:
    for folder in NoteSweep.folders:
        print(f"\n{gather(folder)}", flush=True)
