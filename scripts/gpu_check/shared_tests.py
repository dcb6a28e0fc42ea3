"""A pytest plugin by which processes share the tests, and report each failure as it happens.

A process takes a test by making its file in the queue's folder, and writes the outcome there.
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import pytest

from gpuclust.backends import get_backend
from gpuclust.writing import write_whole


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--queue", type=Path, help="the folder that the processes share")


def pytest_runtestloop(session: pytest.Session) -> bool:
    queue = session.config.getoption("queue")
    # Files take turns, so that a run that is cut short has tried some of each.
    by_file = defaultdict(list)
    for item in session.items:
        by_file[item.path].append(item)
    items = sorted(session.items, key=lambda item: by_file[item.path].index(item))
    write_whole(queue / "tests.json", json.dumps([item.nodeid for item in items]).encode())
    recorder = _Recorder()
    session.config.pluginmanager.register(recorder)
    for number, item in enumerate(items):
        try:
            (file := queue / str(number)).touch(exist_ok=False)
        except FileExistsError:
            continue
        recorder.outcome = "passed"
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
        file.write_text(recorder.outcome)
        if recorder.outcome == "failed" and not _gpu_still_works():
            os._exit(1)
    return True


class _Recorder:
    outcome = "passed"

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not report.passed and self.outcome != "failed":
            self.outcome = report.outcome
        if report.failed:
            print(f"\nFAILED {report.nodeid}\n{report.longreprtext}\n", flush=True)


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}\n", file=sys.__stdout__, flush=True)


def _gpu_still_works() -> bool:
    """After an illegal address, every later call in the process would fail too."""
    try:
        get_backend("cuda").synchronize()
    except RuntimeError:
        return False
    return True


def results(folder: Path) -> dict[str, list[str]]:
    """List the tests of all the queues in a folder, by their state."""
    found: dict[str, list[str]] = {
        state: [] for state in ("passed", "failed", "skipped", "unfinished", "waiting")
    }
    for listing in folder.glob("*/tests.json"):
        for number, test in enumerate(json.loads(listing.read_text())):
            file = listing.with_name(str(number))
            found[(file.read_text() or "unfinished") if file.exists() else "waiting"].append(test)
    return found
