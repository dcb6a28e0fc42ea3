"""Tab completion offers just the public names, and each has a docstring whose example runs."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

pyplot = pytest.importorskip("matplotlib.pyplot", reason="a bare checkout has no gpuclust.plot")

from tests.promises.signatures import MODULES, exported, is_property, own_members  # noqa: E402

ROOT = Path(__file__).parents[1]
SUBPACKAGES = {module.removeprefix("gpuclust.") for module in MODULES[1:]}
EXPORTED = exported()
MEMBERS = {
    f"{name}.{member_name}": member
    for name, value in EXPORTED.items()
    if inspect.isclass(value)
    for member_name, member in own_members(value).items()
}
PUBLIC = EXPORTED | MEMBERS
CALLABLES = [name for name, value in PUBLIC.items() if not is_property(value)]


def docstring(name):
    """Return a name's own docstring, never one that it inherits from another library."""
    return inspect.cleandoc(PUBLIC[name].__doc__ or "")


def sections(name):
    """Map each numpydoc heading of a docstring to the text under it."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring(name), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def documented_names(section):
    """List the names that a section describes. One entry may have several, as in `a, b : int`."""
    entries = re.findall(r"^\S[^:\n]*", section, re.M)
    return {name for entry in entries for name in re.findall(r"\w+", entry)}


def parameters(value):
    if inspect.isclass(value) and issubclass(value, Exception):
        return set()
    return set(inspect.signature(value).parameters) - {"self", "cls"}


@pytest.mark.parametrize("module_name", MODULES)
def test_tab_completion_offers_the_names_of_the_api_page(module_name):
    module = importlib.import_module(module_name)
    subpackages = SUBPACKAGES if module_name == "gpuclust" else set()
    assert dir(module) == sorted({*module.__all__, *subpackages})
    page = (ROOT / "docs" / "reference" / "api.md").read_text()
    table = page.partition(f"| in `{module_name}` |")[2].partition("\n\n")[0]
    assert set(dir(module)) - subpackages <= set(re.findall(r"`(\w+)`", table))
    for name in dir(module):
        assert inspect.ismodule(getattr(module, name)) == (name in subpackages), name


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_opens_with_a_sentence(name):
    summary = docstring(name).partition("\n\n")[0]
    assert re.fullmatch(r"[A-Z].*\.", summary, re.S), f"{name} opens with {summary!r}"


@pytest.mark.parametrize("name", CALLABLES)
def test_a_docstring_has_the_numpydoc_sections(name):
    value, found = PUBLIC[name], sections(name)
    described = documented_names(found.get("Parameters", ""))
    assert described <= parameters(value), "it describes a parameter that does not exist"
    if inspect.isclass(value):  # the fields of a result may be listed as its attributes
        described |= documented_names(found.get("Attributes", ""))
    elif inspect.signature(value).return_annotation not in (None, "None"):
        assert "Returns" in found or "Yields" in found
    assert parameters(value) <= described
    assert ">>> " in found.get("Examples", "")


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>> " in docstring(name)])
def test_an_example_runs(name, tmp_path, monkeypatch):
    """Each example starts with no names defined, so a reader can paste it as it is."""
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    example = doctest.DocTestParser().get_doctest(docstring(name), {}, name, None, None)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    report = []
    outcome = doctest.DocTestRunner(verbose=False, optionflags=flags).run(
        example, out=report.append
    )
    pyplot.close("all")
    assert outcome.attempted and not outcome.failed, "".join(report)
