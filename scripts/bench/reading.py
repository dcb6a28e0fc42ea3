"""Reading and preparing a CSV of mixed columns, against pandas.read_csv alone."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gpuclust.data.files import decode
from gpuclust.tables.preparation import prepare
from scripts.bench.rows import MOST_RUNS, Row, Size, shape

TIMES_PANDAS = 2
# Both sides import the same modules, so that the peaks differ only by the work.
_PROGRAM = """
import json, sys, time
import pandas as pd
from gpuclust.backends.memory import peak_host_memory
from gpuclust.data.files import decode
from gpuclust.tables.preparation import prepare

file, stage = sys.argv[1:]
began = time.perf_counter()
if stage == "pandas":
    pd.read_csv(file)
else:
    getattr(prepare(decode(file).frame, is_quiet=True), stage)
print(json.dumps([time.perf_counter() - began, peak_host_memory()]))
"""


def customers(n: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    columns = {
        "customer_id": random.permutation(n) + 10**6,
        "joined": np.datetime64("2015-01-01") + random.integers(0, 3650, n),
        **{f"score{at}": random.normal(50, 10, n).round(at + 1) for at in range(8)},
        **{f"count{at}": random.poisson(5 * 4**at, n) for at in range(5)},
        "region": random.choice(["north", "south", "east", "west"], n),
        "plan": random.choice(["free", "basic", "premium"], n),
        "channel": random.choice(["web", "shop", "phone", "post", "agent"], n),
        "active": random.random(n) < 0.7,
        "newsletter": random.choice(["Yes", "No"], n),
    }
    table = pd.DataFrame(columns)
    for name in ("score0", "score1", "plan"):
        table[name] = table[name].mask(random.random(n) < 0.03)
    return table


def _check(file: Path, table: pd.DataFrame) -> None:
    frame = decode(file).frame
    pd.testing.assert_frame_equal(
        frame.reset_index(drop=True), table, check_dtype=False, check_exact=True
    )
    prepared = prepare(frame, is_quiet=True)
    np.testing.assert_equal([own.name for own in prepared.schema.used_columns], list(table)[2:])
    numbers = table.iloc[:, 2:15]
    np.testing.assert_allclose(prepared.values[:, :13], numbers.fillna(numbers.median()))


def _measured(file: Path, stage: str) -> tuple[float, int]:
    """Return the least time and the least peak of a few fresh processes."""
    command = [sys.executable, "-c", _PROGRAM, str(file), stage]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(MOST_RUNS)]
    seconds, peak = map(min, zip(*runs, strict=True))
    return seconds, peak


def reading(size: Size) -> Iterator[Row]:
    table = customers(size(1_000_000))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(file := Path(folder, "customers.csv"), index=False)
        _check(file, table)
        peer_seconds, peer_peak = _measured(file, "pandas")
        for stage in ("values", "points"):
            seconds, peak = _measured(file, stage)
            # The points have a column for each category, which pandas does not build.
            has_target = stage == "values"
            yield Row(
                f"CSV to {stage}, {shape(table)}, {peak / peer_peak:.2f}x the peak",
                seconds,
                {"pandas.read_csv": peer_seconds},
                least_speedup=1 / TIMES_PANDAS if has_target else None,
                peak_bytes=peak,
                most_bytes=TIMES_PANDAS * peer_peak if has_target else None,
            )
