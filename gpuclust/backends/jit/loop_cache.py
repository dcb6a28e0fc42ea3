"""Compiled loops on disk.

Each signature of a loop is one file, named by its digest and put in place whole. There is no index,
so processes that compile at once cannot mislead each other. A cache that cannot be read or written
costs only time.
"""

import hashlib
import os
import pickle
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import config, serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from gpuclust.backends.jit.digests import loop_digest
from gpuclust.writing import write_whole

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class CacheWarning(RuntimeWarning):
    """Compiled loops cannot be saved."""


def cache_folders() -> list[Path]:
    """Loops are read from any of these, and saved in the first that takes them."""
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, "gpuclust")]
    folders = [Path(__file__).parent / "__pycache__"]
    with suppress(RuntimeError):  # raised for a user with no home
        users = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folders.insert(0, Path(users, "gpuclust"))
    return folders


class LoopCache(NullCache):
    has_warned = False

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        name = self._file_name(signature, context)
        for folder in cache_folders():
            with suppress(OSError):
                stored = (folder / name).read_bytes()
                checksum, contents = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if hashlib.sha256(contents).digest() == checksum:
                    return CompileResult._rebuild(context, *pickle.loads(contents))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name = self._file_name(signature, result.target_context)
        contents = serialize.dumps(result._replace(type_annotation="")._reduce())
        problems = []
        for folder in cache_folders():
            try:
                return write_whole(folder / name, hashlib.sha256(contents).digest() + contents)
            except OSError as error:
                problems.append(f"{folder} ({error.strerror})")
        if not LoopCache.has_warned:
            LoopCache.has_warned = True
            warnings.warn(
                f"cannot cache compiled loops in {' or '.join(problems)}, so each process will "
                "compile them again; set NUMBA_CACHE_DIR to a folder that can be written",
                CacheWarning,
                stacklevel=1,
            )

    def _file_name(self, signature: Any, context: Any) -> str:
        arguments = sigutils.normalize_signature(signature)[0]
        digest = loop_digest(self._function, arguments, context.codegen().magic_tuple())
        return f"{self._function.__name__.lstrip('_')}-{digest[:32]}.loop"
