"""Readers for NumPy's .npy and .npz files. Neither loads a pickle."""

import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from gpuclust.data.limits import CELL_BYTES, check_expansion, check_zip
from gpuclust.data.table import Cells, choose, numbered
from gpuclust.explainable.tree.checks import checked_names
from gpuclust.validation import check_sparse


def read_npy(file: Path) -> Cells:
    """Map an .npy file into memory as a table, without copying it."""
    # The map is copy-on-write, since Numba would compile each loop again for a read-only array.
    return as_cells(mapped(file, "c"))


def mapped(file: Path, mode: Any) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(file, mode=mode)
    except ValueError as error:
        raise ValueError(f"it is cut short, or not an array of numbers ({error})") from None


def as_cells(array: np.ndarray) -> Cells:
    return Cells(_as_table(array), has_header=array.dtype.names is not None)


def read_npz(file: Path, array: str | None, verbatim: Collection[str]) -> Cells:
    """Read the array that `array` names, or the archive's only matrix, which may be sparse.

    The arrays named in `verbatim`, which hold ids or classes, are added as further columns.
    """
    try:
        check_zip(file)
        with np.lib.npyio.NpzFile(file.open("rb"), own_fid=True, allow_pickle=False) as archive:
            beside = [name for name in archive if name.casefold() in verbatim]
            names = [name for name in archive if name not in beside]
            if array is None and {"format", "shape", "data"} <= set(names):
                cells = _read_sparse(file, archive.get("feature_names"))
            else:
                if array is None:
                    names = [name for name in names if _is_matrix(archive, name)] or names
                cells = as_cells(archive[choose("array", names, array)])
            for name in beside:
                if (column := archive[name]).shape != (shape := (len(cells.values),)):
                    raise ValueError(f"array {name!r} has shape {column.shape}, not {shape}")
                cells.values[name] = _native(column)
            return cells
    except zipfile.BadZipFile:
        raise ValueError("it is not an npz archive") from None


def _read_sparse(file: Path, names: np.ndarray | None) -> Cells:
    """Read what scipy.sparse.save_npz wrote. Any names become the matrix's `columns`."""
    try:
        matrix = scipy.sparse.load_npz(file)
    except (KeyError, TypeError, NotImplementedError) as error:
        raise ValueError(f"it is not a whole sparse matrix ({error})") from None
    check_expansion(CELL_BYTES * sum(matrix.shape), file.stat().st_size)
    matrix = check_sparse(matrix, "the matrix")
    if names is not None:
        matrix.columns = checked_names(names.tolist(), matrix.shape[1])
    table = pd.DataFrame(index=range(matrix.shape[0]))
    return Cells(table, has_header=names is not None, sparse=matrix)


def _is_matrix(archive: Any, name: str) -> bool:
    try:
        return archive[name].ndim == 2
    except ValueError:  # NumPy refuses an array of pickled objects
        return False


def _as_table(array: np.ndarray) -> pd.DataFrame:
    is_records = array.dtype.names is not None and array.ndim == 1
    if not (is_records or (array.ndim in (1, 2) and array.dtype.kind in "fiub")):
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not a matrix of numbers")
    table = pd.DataFrame(_native(array), copy=False)
    if not is_records:
        table.columns = [f"x{place}" for place in table]
    return numbered(table)


def _native(array: np.ndarray) -> np.ndarray:
    """Convert an array to the native byte order, which is the only one that pandas takes."""
    return array.astype(array.dtype.newbyteorder("="), copy=False)
