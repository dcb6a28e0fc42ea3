"""Find and import the user's own code, by the dotted names that the command was given.

Only the keys of the running command come here. A config read from a stored folder never does.
"""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpuclust.app.config import Config
from gpuclust.app.names import flattened

_INSTALLED_FOLDERS = {"site-packages", "dist-packages"}
# The last parts of the keys whose values may name something to import.
_NAMING_KEYS = ("_target_", "method", "methods", "linkage")


def is_dotted_name(value: Any) -> bool:
    """Tell a name such as mine.grow from the name of a built-in method, which has no dot."""
    return isinstance(value, str) and "." in value and all(map(str.isidentifier, value.split(".")))


def dotted_names(config: Config) -> list[str]:
    """List the names that a job with these keys may import."""
    keys = flattened({"model": config.model, "experiment": config.experiment})
    values = [str(value) for key, value in keys.items() if key.endswith(_NAMING_KEYS)]
    names = (name for value in values for name in value.strip("[]").split(","))
    return list(filter(is_dotted_name, names))


@contextmanager
def importable(config: Config) -> Iterator[None]:
    """Put the current folder on the import path, if the job names any code to import.

    The folder goes last, so that a user's random.py cannot hide Python's own.
    """
    folder = str(Path.cwd())
    if folder in sys.path or not dotted_names(config):
        yield
        return
    sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(folder)


def load(name: str) -> Any:
    """Import the object with a dotted name, or raise a ValueError that says why not."""
    owner, top_level = name.rpartition(".")[0], name.partition(".")[0]
    try:
        try:
            # resolve_name alone would hide an import that fails inside a submodule.
            importlib.import_module(owner)
        except ModuleNotFoundError as error:
            if error.name != owner:  # The owner may be a class and not a module.
                raise
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        message = f"cannot import {name}: {error}"
        own_file, module = Path(f"{top_level}.py").resolve(), sys.modules.get(top_level)
        if getattr(error, "name", None) == top_level and not module:
            message += "; it must be installed, on PYTHONPATH or in the current folder"
        elif module and own_file.exists() and own_file not in _module_files(top_level):
            message += f"; an installed module hides your {own_file.name}, so rename yours"
        raise ValueError(message) from error


def load_method(name: Any) -> Any:
    """Import a method that has a dotted name, and leave a built-in method's name as it is."""
    return load(name) if is_dotted_name(name) else name


def source_files(config: Config) -> list[Path]:
    """List the files of the user's own modules and packages that a job names, importing none."""
    modules = {name.partition(".")[0] for name in dotted_names(config)}
    modules -= {"gpuclust", *sys.stdlib_module_names}
    with importable(config):
        return [file for module in sorted(modules) for file in _module_files(module)]


def _module_files(name: str) -> list[Path]:
    """List the source of a top-level module or package, unless it is an installed library."""
    spec = importlib.util.find_spec(name)
    if spec is None:
        return []
    places = [Path(place).resolve() for place in spec.submodule_search_locations or ()]
    if not places and spec.origin and spec.has_location:
        places = [Path(spec.origin).resolve()]
    places = [place for place in places if _INSTALLED_FOLDERS.isdisjoint(place.parts)]
    files = (file for place in places for file in (place, *sorted(place.rglob("*.py"))))
    return [file for file in files if file.is_file()]
