"""Readers for NumPy's .npy and .npz files. Neither loads a pickle."""

import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.data.limits import check_zip
from gpuclust.data.table import Cells, choose, numbered


def read_npy(file: Path) -> Cells:
    """Map an .npy file into memory as a table, without copying it."""
    # The map is copy-on-write, since Numba would compile each loop again for a read-only array.
    try:
        array = np.lib.format.open_memmap(file, mode="c")
    except ValueError as error:
        raise ValueError(f"it is cut short, or not an array of numbers ({error})") from None
    return Cells(_as_table(array), has_header=array.dtype.names is not None)


def read_npz(file: Path, array: str | None, verbatim: Collection[str]) -> Cells:
    """Read the array that `array` names, or the archive's only matrix, as a table.

    The arrays named in `verbatim`, which hold ids or classes, are added as further columns.
    """
    try:
        check_zip(file)
        with np.lib.npyio.NpzFile(file.open("rb"), own_fid=True, allow_pickle=False) as archive:
            beside = [name for name in archive if name.casefold() in verbatim]
            names = [name for name in archive if name not in beside]
            if array is None:
                names = [name for name in names if _is_matrix(archive, name)] or names
            values = archive[choose("array", names, array)]
            table = _as_table(values)
            for name in beside:
                if (column := archive[name]).shape != (len(table),):
                    raise ValueError(
                        f"array {name!r} has shape {column.shape}, not ({len(table)},)"
                    )
                table[name] = _native(column)
            return Cells(table, has_header=values.dtype.names is not None)
    except zipfile.BadZipFile:
        raise ValueError("it is not an npz archive") from None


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
