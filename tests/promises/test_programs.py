"""The signatures, config keys and commands of every release still take what they took."""

import inspect
import json
import pkgutil
import shlex

import pytest

from tests.promises import commands
from tests.promises.answers import for_each_entry, for_each_release
from tests.promises.signatures import broken_calls, describe

WIDE_GRIDS = ("model", "data")  # these have a job for every option of their group
# These defaults were changed on purpose, and the changelog says how to get the old results.
CHANGED_DEFAULTS = {
    "gpuclust.ExplainableClustering": {"missing": "auto"},
    "gpuclust.explain_labels": {"missing": "auto"},
    "gpuclust.data.read_dataset": {"missing": "keep", "encoding": None},
}
CHANGED_FILE_KEYS = {"k": "auto", "data.k": "auto", "data.missing": "auto", "data.encoding": None}


@for_each_entry("signatures.json")
def test_a_public_name_takes_the_same_calls(release, name, entry):
    changed = {key: repr(value) for key, value in CHANGED_DEFAULTS.get(name, {}).items()}
    old = [[key, kind, changed.get(key, own)] for key, kind, own in entry.get("parameters", ())]
    entry = entry | {"parameters": old}
    # A program reaches the name by attributes, which may hide a module of the same name.
    assert not broken_calls(entry, describe(pkgutil.resolve_name(name.replace(".", ":", 1))))


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (lambda X, k=2, *, seed=0, added=None: None, None),
        (lambda X, k=2, seed=0: None, None),
        (lambda X, *, seed=0: None, "k is gone"),
        (lambda X, added=1, k=2, *, seed=0: None, "k has moved"),
        (lambda X, *, k=2, seed=0: None, "k was POSITIONAL_OR_KEYWORD, and is now KEYWORD_ONLY"),
        (lambda X, k=3, *, seed=0: None, "the default of k was 2, and is now 3"),
        (lambda X, k=2, *, seed=0, added: None, "added is new and has no default"),
    ],
)
def test_a_broken_signature_is_noticed(new, reason):
    old = describe(lambda X, k=2, *, seed=0: None)
    assert broken_calls(old, describe(new)) == ([reason] if reason else [])


@for_each_entry("commands.json")
def test_a_command_takes_the_same_arguments(release, name, entry, users_folder):
    assert inspect.isfunction(pkgutil.resolve_name(commands.ENTRY_POINTS[name]))
    now = commands.usage(name)
    assert {word.strip("[]") for word in entry} <= {word.strip("[]") for word in now}
    assert {word for word in now if not word.startswith("[")} <= set(entry), "newly required"


@for_each_release
def test_every_choice_of_a_config_group_remains(release):
    groups = json.loads((release / "choices.json").read_bytes())
    choices = {f"{group}={option}" for group, options in groups.items() for option in options}
    assert choices <= set(commands.config_choices())


@for_each_entry("jobs.json", slow=WIDE_GRIDS)
def test_a_job_keeps_its_keys_and_their_defaults(release, name, entry, users_folder):
    for old, new in zip(entry["jobs"], commands.planned_jobs(entry["arguments"]), strict=True):
        # These releases stored what data.scale=auto meant, and not the word.
        expected = old["keys"] | {"data.scale": "auto"}
        expected |= CHANGED_FILE_KEYS if old["keys"]["data.name"] == "file" else {}
        assert {key: new["keys"][key] for key in expected} == expected


@for_each_entry("jobs.json", slow=WIDE_GRIDS)
def test_every_key_can_be_set_to_its_old_default(release, name, entry, users_folder):
    """Spelling out the release's defaults gives a job that has just those values."""
    arguments = entry["arguments"].split()
    group, _, options = arguments[0].partition("=")
    # One job stands for all those that have the same keys.
    by_keys = {
        tuple(job["keys"]): (option, job)
        for option, job in zip(options.split(","), entry["jobs"], strict=True)
    }
    for option, job in by_keys.values():
        keys = {key: value for key, value in job["keys"].items() if key != "time_limit"}
        overrides = shlex.join(f"{key}={json.dumps(value)}" for key, value in keys.items())
        choices = [word for word in arguments[1:] if word.partition("=")[0] not in job["keys"]]
        [new] = commands.planned_jobs(f"{group}={option} {' '.join(choices)} {overrides}")
        assert {key: new["keys"][key] for key in keys} == keys
