"""Check this checkout on a GPU: both jobs against the CPU, then timings, then tests."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from gpuclust import BackendUnavailableError
from gpuclust.backends import get_backend
from gpuclust.writing import write_whole
from scripts.gpu_check.running import Outcome, run_side_by_side
from scripts.gpu_check.stages import STAGES, TURNS

SECONDS = 465  # This leaves room within 8 minutes to start, and to stop the last processes.


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/gpu-check", description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"of {', '.join(STAGES)}; all by default")
    parser.add_argument("--out", type=Path, default="gpu-check-results", help="for JSON and logs")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="the limit for all stages")
    parser.add_argument("--select", default="", help="run only these tests, as with pytest -k")
    parser.add_argument("--scale", type=float, default=1, help="multiply the sizes of the jobs")
    parser.add_argument("--points", type=Path, help="an .npy file of real embeddings to link")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)!r}; choose from {', '.join(STAGES)}")
    if options.points and not options.points.is_file():
        parser.error(f"there is no file {options.points}")
    options.out, options.points = options.out.resolve(), options.points and options.points.resolve()
    return options


def main() -> None:
    options = _parse_arguments()
    deadline = time.monotonic() + options.seconds
    try:
        device = get_backend("cuda").device
    except BackendUnavailableError as error:
        sys.exit(f"error: {error}")
    outcomes: dict[str, Outcome] = {}

    def save(news: list[Outcome]) -> None:
        outcomes.update({outcome.name: outcome for outcome in news})
        document = {"device": device, "stages": [each._asdict() for each in outcomes.values()]}
        write_whole(options.out / "gpu-check.json", json.dumps(document, indent=1).encode())

    save([])
    chosen = options.stages or STAGES
    turns = [own for turn in TURNS if (own := [name for name in turn if name in chosen])]
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for turn in turns:
            # A turn may take half of what is left, and what it does not use goes to the next.
            seconds = (deadline - time.monotonic()) / (1 if turn is turns[-1] else 2)
            print(f"{', '.join(turn)}: up to {seconds:.0f} s", flush=True)
            stages = [STAGES[name](name, options) for name in turn]
            run_side_by_side(stages, time.monotonic() + seconds, save)
            for stage in stages:
                print(stage.report(), end="", flush=True)

    print(f"\n{device}; logs and JSON in {options.out}")
    for name, status, seconds, detail in outcomes.values():
        print(f"  {name:<12}{status:<11}{seconds:>5.0f} s  {detail.strip()[:120]}")
    sys.exit(any(outcome.status in ("failed", "timed out") for outcome in outcomes.values()))


if __name__ == "__main__":
    main()
