"""A small file that asks for gigabytes is refused, in a process that may use 2 GB."""

import gzip
import json
import os
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from gpuclust.data import limits, read_points

openpyxl = pytest.importorskip("openpyxl", reason="GPU machines have only the numerical libraries")
READER = """
import json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from gpuclust import ThresholdTree, data
said = {}
for file in pathlib.Path(sys.argv[1]).iterdir():
    try:
        is_tree = file.suffix == ".json"
        ThresholdTree.from_json(file.read_text()) if is_tree else data.read_points(file)
        said[file.name] = "it was read"
    except Exception as error:
        said[file.name] = repr(error)
print(json.dumps(said))
"""


def repeated_gzip(path, piece, start=b"", size=8 * 10**9):
    # A gzip file may be many members, so one is compressed and then repeated.
    path.write_bytes(gzip.compress(start) + gzip.compress(piece) * (size // len(piece)))


def sheet(path, rows):
    openpyxl.Workbook().save(path)
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    parts["xl/worksheets/sheet1.xml"] = (
        f'<worksheet xmlns="{space}"><sheetData>{rows}</sheetData></worksheet>'
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name, part in parts.items():
            book.writestr(name, part)


def cell(column, row):
    return f'<row r="{row}"><c r="{column}{row}"><v>1.5</v></c></row>'


def declare_4_gb(path):
    """Changes the size of the last member in a zip's directory, as packing so much is slow."""
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 4 * 10**9)
    path.write_bytes(content)


def parquet_of_zeros(path):
    import pyarrow.parquet

    zeros = pyarrow.table({"a": pyarrow.nulls(2**23, pyarrow.float64())})
    pyarrow.parquet.write_table(pyarrow.concat_tables([zeros] * 16), path, row_group_size=2**23)


def tree(path, depth=1, label=0, n_features=1):
    nodes = []
    for step in range(depth):
        cut = {"feature": 0, "threshold": step, "left": 2 * step + 1, "right": 2 * step + 2}
        nodes += [cut, {"label": 0}]
    nodes = [node | {"n_rows": 1} for node in (*nodes, {"label": label})]
    fields = {"format": "gpuclust.ThresholdTree", "version": 1, "n_features": n_features}
    path.write_text(json.dumps(fields | {"nodes": nodes}))


EXPANDS, SHEET = "limit of 1 GB or 200 times", "limit of 1,048,576 rows and 16,384 columns"
FILES = {
    "line.csv.gz": (lambda path: repeated_gzip(path, b"1" * 2**23, size=2**26), "a line is longer"),
    "lines.csv.gz": (
        lambda path: repeated_gzip(path, (b"0," * 2**15 + b"0\n") * 128, size=3 * 10**9),
        EXPANDS,
    ),
    "columns.csv": (lambda path: path.write_text("1," * 2**21), "limit of 1,048,576"),
    "padded.csv": (lambda path: path.write_text("1.5," * 10**4 + "\n" * 10**6), EXPANDS),
    "row.xlsx": (lambda path: sheet(path, cell("A", 1) + cell("A", 2 * 10**9)), SHEET),
    "column.xlsx": (lambda path: sheet(path, cell("ZZZ", 1)), SHEET),
    "corners.xlsx": (lambda path: sheet(path, cell("XFD", 1) + cell("A", 10**5)), EXPANDS),
    "packed.xlsx": (lambda path: (sheet(path, cell("A", 1)), declare_4_gb(path)), EXPANDS),
    "packed.npz": (lambda path: (np.savez(path, np.eye(2)), declare_4_gb(path)), EXPANDS),
    "packed.parquet": (parquet_of_zeros, EXPANDS),
    "packed.csv.xz": (Path.touch, "unpack it"),
    "label.json": (lambda path: tree(path, label=2 * 10**9), "'label' from 0 to 1048575"),
    "features.json": (lambda path: tree(path, n_features=2 * 10**9), "from 1 to 16777216"),
    "deep.json": (lambda path: tree(path, depth=5000), "limit is 10,000,000"),
    "deep enough.json": (lambda path: tree(path, 4400, 2**20 - 1, 2**24), "it was read"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.slow
def test_refusals_fit_in_2_gb(tmp_path):
    for name, (make, _) in FILES.items():
        make(tmp_path / name)
    # Each thread reserves addresses, which would count against the cap on a large machine.
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command, root = [sys.executable, "-c", READER, tmp_path], Path(__file__).parents[2]
    said = json.loads(subprocess.check_output(command, cwd=root, env=env))
    assert {name: text for name, text in said.items() if FILES[name][1] not in text} == {}
    assert said.keys() == FILES.keys()


@pytest.mark.parametrize("is_nested", [False, True])
def test_one_long_string_many_times(tmp_path, is_nested):
    import pyarrow.parquet

    n = 100_000
    text = pyarrow.DictionaryArray.from_arrays(np.zeros(n, np.int32), ["x" * 15_000])
    text = pyarrow.ListArray.from_arrays(np.arange(n + 1), text) if is_nested else text
    table = pyarrow.table({"a": np.zeros(n), "note": text})
    pyarrow.parquet.write_table(table, file := tmp_path / "a.parquet", store_schema=False)
    assert read_points(file, drop="Note").shape == read_points(file, columns="a").shape == (n, 1)
    with pytest.raises(ValueError, match=EXPANDS):
        read_points(file)


def test_a_large_file_may_expand_in_proportion(tmp_path, monkeypatch, random):
    monkeypatch.setattr(limits, "MAX_EXPANDED", 1000)
    values = random.normal(size=(2000, 3))
    np.savetxt(tmp_path / "points.gz", values)
    np.testing.assert_array_equal(read_points(tmp_path / "points.gz"), values)
    np.savetxt(tmp_path / "zeros.gz", np.zeros((20_000, 3)))
    with pytest.raises(ValueError, match="200 times its size"):
        read_points(tmp_path / "zeros.gz")
