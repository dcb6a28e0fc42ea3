"""The compiled loops with Numba's bounds checks on. Otherwise an index past an array is silent.

The checks do not see the vector loads and stores of cpu/simd.py, which go through raw pointers.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
OVERRUNS = """
import numpy as np, pytest
from gpuclust.backends import jit

def entry(values, at):
    return values[np.uint64(at)]

def calling(helper):
    return lambda values, at: helper(values, at)

helpers = jit.inlined, jit.subroutine, jit.allocating, jit.pasted, jit.reassociated
for source in [entry, *(calling(kind(entry)) for kind in helpers)]:
    loop, values = jit.compiled(source), np.arange(9.0)[:3]
    assert loop(values, 2) == 2
    with pytest.raises(IndexError):
        loop(values, 3)
"""


@pytest.mark.slow
def test_no_loop_indexes_past_an_array(tmp_path):
    pytest.importorskip("dask.array")
    environment = os.environ | {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_OPT": "0",  # Compiling takes far longer than running, on so few rows.
        "NUMBA_NUM_THREADS": "1",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    program = f"{OVERRUNS}\nfrom tests.backends.jit.every_loop import main\nmain()"
    command = sys.executable, "-c", program
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == "", "every_loop.py must reach these loops too"
