"""The tables of a report, and their LaTeX."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from gpuclust.app.reports import latex
from gpuclust.app.reports.tables import Table, cells_of, side_by_side

AWKWARD_NAMES = [r"\input{absent}", "[1] 5% & #2_$", "*a^b~c", "<é|--'`\">", "two\nlines"]


def table_of(means, *, best="min", names=("a", "b", "c"), number_format=".2f"):
    index = pd.MultiIndex.from_product([["x", "y"], names], names=["data", "method"])
    means = pd.Series(means, index, dtype=float)
    cells = cells_of(means, number_format, deviations=means / 10, best=best, within=["data"])
    return Table("name", "Title", "Caption", side_by_side(cells, ["method"]))


@pytest.mark.parametrize(
    ("best", "expected"), [("min", [True, True, False]), ("max", [False, False, True])]
)
def test_the_best_of_each_problem_is_marked_if_it_has_a_rival(best, expected):
    (_, first), (_, second) = table_of([1.001, 1.004, 2, 0.5, np.nan, np.nan], best=best).rows
    assert [cell.is_best for cell in first] == expected
    assert not any(cell.is_best for cell in second)


def test_a_tabular():
    lines = latex.tabular(table_of([1, 2, np.nan, 2, 1, np.inf])).splitlines()
    assert lines[2:] == [
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        r"data & a & b & c \\",
        r"\midrule",
        r"x & $\mathbf{1.00}\,{\scriptstyle\pm 0.10}$ & $2.00\,{\scriptstyle\pm 0.20}$ & -- \\",
        r"y & $2.00\,{\scriptstyle\pm 0.20}$ & $\mathbf{1.00}\,{\scriptstyle\pm 0.10}$ & "
        r"$\infty\,{\scriptstyle\pm \infty}$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_large_numbers_are_set_as_mathematics():
    text = latex.tabular(table_of([1234, 2.5e7, 1, 1, 1, 1], number_format=",.6g"))
    assert "$1{,}234" in text
    assert r"$2.5{\times}10^{7}" in text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("5% & #2_$", r"5\% \& \#2\_\$"),
        ("[a]--^^41", r"{[}a]-{}-{}\textasciicircum{}\textasciicircum{}41"),
    ],
)
def test_names_are_escaped(name, expected):
    assert latex.escaped(name) == expected


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")
def test_awkward_names_compile(tmp_path):
    table = table_of(range(2 * len(AWKWARD_NAMES)), names=AWKWARD_NAMES)
    turned = Table("name", "Title", "two\nlines", table.cells.T)
    body = "\n\n".join(map(latex.tabular, (table, turned)))
    source = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{source}\n{body}\n\\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    compiled = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert compiled.returncode == 0, compiled.stdout.decode(errors="replace")
