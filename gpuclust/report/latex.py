"""Write a table as a LaTeX tabular, which needs only the booktabs package."""

from gpuclust.explainable.tree.conditions import printable
from gpuclust.report.tables import Cell, PaperTable

_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "#$%&_{}"}
    # At the start of a row, these would be read as an argument of the \\ before them.
    | {character: f"{{{character}}}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "-": "-{}",  # Two in a row would become a dash.
    }
)


def escaped(text: str) -> str:
    """Make any text print as itself."""
    return printable(text).translate(_ESCAPES)


def tabular(table: PaperTable) -> str:
    """Write the table, with its caption as a comment so that a paper can give it another."""
    keys, columns = table.key_names, table.column_names
    lines = [
        f"% {escaped(table.caption)}",
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{'l' * len(keys)}{'r' * len(columns)}}}",
        r"\toprule",
        _row([escaped(name) for name in (*keys, *columns)]),
        r"\midrule",
        *(_row([*map(escaped, names), *map(_number, cells)]) for names, cells in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _number(cell: Cell) -> str:
    if not cell.mean:
        return "--"
    mean = rf"\mathbf{{{_math(cell.mean)}}}" if cell.is_best else _math(cell.mean)
    deviation = rf"\,{{\scriptstyle\pm {_math(cell.deviation)}}}" if cell.deviation else ""
    return f"${mean}{deviation}$"


def _math(number: str) -> str:
    digits, _, exponent = number.replace(",", "{,}").replace("inf", r"\infty").partition("e")
    return rf"{digits}{{\times}}10^{{{int(exponent)}}}" if exponent else digits
