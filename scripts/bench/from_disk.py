"""Trees from a file that is over four times the memory of the process that reads it."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import gpuclust
from scripts.bench.rows import Row, Size, shape, timed

TIMES_THE_MEMORY, MOST_SLOWDOWN = 4, 10
_PROGRAM = """
import json, sys, time
import numpy as np
import gpuclust
from gpuclust.backends.memory import peak_host_memory

folder = sys.argv[1]
centers = np.load(f"{folder}/centers.npy")
model = gpuclust.ExplainableClustering(method="imm", centers=centers, backend="numpy")
X = gpuclust.data.read_chunks(f"{folder}/points.npy")
model.fit(X.partitions[0])
began = time.perf_counter()
model.fit(X)
print(json.dumps([time.perf_counter() - began, peak_host_memory(), model.tree_.to_json()]))
"""


def from_disk(size: Size) -> Iterator[Row]:
    X = gpuclust.data.blobs(size(24_000_000))
    centers = gpuclust.ExplainableClustering(20, random_state=0).compute_reference(X[:200_000])
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "points.npy"), X)
        np.save(Path(folder, "centers.npy"), centers)
        model = gpuclust.ExplainableClustering(method="imm", centers=centers, backend="numpy")
        alone = timed(partial(model.fit, X))
        command = [sys.executable, "-c", _PROGRAM, folder]
        seconds, peak, tree = json.loads(subprocess.check_output(command))
    np.testing.assert_equal(json.loads(tree)["nodes"], json.loads(model.tree_.to_json())["nodes"])
    yield Row(
        f"imm, {shape(X)}, a file of {X.nbytes / 1e9:.1f} GB",
        seconds,
        {"the rows in memory": alone.seconds},
        least_speedup=1 / MOST_SLOWDOWN,
        peak_bytes=peak,
        most_bytes=X.nbytes // TIMES_THE_MEMORY,
    )
