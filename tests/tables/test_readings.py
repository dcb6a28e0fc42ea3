"""Cells as people write them give the right values, or an error that says what to settle."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from gpuclust.data.readings import DAY, ColumnsError, Reading, as_numbers, find_readings, noted

NAN = np.nan
MANY = [str(number) for number in range(1, 20)]


def read(cells, **beside):
    frame = pd.DataFrame({"a": cells} | beside)
    return as_numbers(frame["a"], find_readings(frame)[0])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["5", " 20 ", "1E2", "NA", "-", None], [5, 20, 100, NAN, NAN, NAN]),
        (["0.30000000000000004", "1.234"], [0.1 + 0.2, 1.234]),
        (["$1,234.50", "-$3", "$-4", "($5.00)"], [1234.5, -3, -4, -5]),
        (["$1,234", "$950"], [1234, 950]),
        (["1.234,5 \N{EURO SIGN}", "\N{MINUS SIGN}2,5"], [1234.5, -2.5]),
        (["1,234,567", "12,34,567"], [1234567, 1234567]),
        (["1'234", "1\N{NO-BREAK SPACE}234"], [1234, 1234]),
        (["58.1%", "7 %", "0"], [0.581, 0.07, 0]),
        (["1.234,50-", "20,00"], [-1234.5, 20]),
        (["$(20.00)", " $-  ", "$5"], [-20, 0, 5]),
        (["(5)", "12"], [-5, 12]),
        (["12.5 kg", "3 kg", "#VALUE!", ".."], [12.5, 3, NAN, NAN]),
        (["\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH FULL STOP}5", "2"], [1.5, 2]),
        (["Friday, January 2, 1970"], [DAY]),
        (["TRUE", "false", ""], [1, 0, NAN]),
        (["1970-01-02", "1970-01-02T03:00:00+02:00"], [DAY, DAY + 3600]),
        (["13/01/1970", "02/01/1970"], [12 * DAY, DAY]),
        (["1/13/1970 6:00", "1/2/1970 0:00"], [12.25 * DAY, DAY]),
        (["02.01.1970", "03.01.1970"], [DAY, 2 * DAY]),
        (["2 Jan 1970", "January 3, 1970"], [DAY, 2 * DAY]),
        (["1:30 pm", "06:00"], [13.5 * 3600, 6 * 3600]),
        (["1 day, 0:00:01", "0:01:00", "100:00:00"], [DAY + 1, 60, 360_000]),
    ],
)
def test_written_values(cells, expected, dtype):
    np.testing.assert_array_equal(read(pd.Series(cells, dtype=dtype)), expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([Decimal("1.5"), None], [1.5, NAN]),
        ([1.234, "2,5"], [1.234, 2.5]),
        ([True, None], [1, NAN]),
        ([datetime.date(1970, 1, 2), None], [DAY, NAN]),
        ([datetime.time(1), None], [3600, NAN]),
        (pd.to_timedelta([1, None], "min"), [60, NAN]),
        (pd.to_datetime(["1970-01-01 03:00+02:00", None]), [3600, NAN]),
        (pd.period_range("1970-01", periods=2, freq="M"), [0, 31 * DAY]),
    ],
)
def test_typed_values(cells, expected):
    np.testing.assert_array_equal(read(cells), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["02139", "10001"],
        ["1", "2", "3+"],
        ["1.2.3", "1.2.4"],
        ["NA", "none"],
        ["18-29"],
        ["500 g", "1 kg"],
    ],
)
def test_text(cells):
    assert find_readings(pd.DataFrame({"a": cells}))[0].kind == "text"


@pytest.mark.parametrize(
    ("cells", "other", "expected"),
    [
        (["2,239", "950"], [0.5, 1], [2239, 950]),
        (["2,239", "950"], ["0,5", "1"], [2.239, 950]),
        (["2.239", "950"], ["0,5", "1"], [2239, 950]),
        (["02/01/1970"], ["13/01/1970"], [DAY]),
        (["02/01/1970"], ["01/13/1970"], [31 * DAY]),
    ],
)
def test_another_column_settles_a_doubt(cells, other, expected):
    np.testing.assert_array_equal(read(cells, b=other), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2,239", "950"], "thousands='comma' or decimal='comma'"),
        (["01/02/2024", "03/04/2024"], "day_first=True"),
        ([*MANY, "seven"], "row 19, column 'a' holds 'seven'"),
        (["$1", "\N{POUND SIGN}2"], r"mixes numbers with \$ and"),
        (["10%", "20"], "with % and with no sign"),
    ],
)
def test_a_column_that_needs_a_decision(cells, message):
    with pytest.raises(ColumnsError, match=message):
        read(cells, when=["2024-01-31"] * len(cells))


def test_a_stored_reading_needs_no_other_rows():
    def one(cell, reading, **options):
        return as_numbers(pd.Series([cell]), reading, **options)[0]

    assert one("2,239", Reading()) == 2239
    assert one("2,239", Reading(decimal=",")) == 2.239
    assert one("02/01/1970", Reading("date", day_first=True)) == DAY
    assert one("10%", Reading(drops_percent=True)) == 10
    assert np.isnan(one("seven", Reading(), skips_text=True))
    with pytest.raises(ColumnsError, match="is no date"):
        one("may", Reading("date"))


def test_a_note_holds_only_while_it_fits():
    frame = noted(pd.DataFrame({"a": [0.1], "b": [2]}), {"a": Reading(is_percent=True)})
    assert find_readings(frame[["a"]])[0].is_percent
    assert find_readings(frame.assign(a="red"))[0] == Reading("text")
