"""A file as people save it gives the clean file's numbers, or a message that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest

from gpuclust.data import blobs, read_dataset, read_points
from gpuclust.data.files import decode
from gpuclust.data.readings import ColumnsError, Reading, as_numbers, find_readings

CLEAN = "a,b c,é\n1.5,2,-3\n4,5.25,6e2\n7,8,9\n"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VALUES = [[1.5, 2, -3], [4, 5.25, 600], [7, 8, 9]]
HEADER, BODY = CLEAN.split("\n", 1)
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("5.25", '"5,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "aligned": '  a  "b c"  é\n' + BODY.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "doubled line ends": "\n" + CLEAN.replace("\n", "\n\n"),
    "doubled by Python on Windows": CLEAN.replace("\n", "\r\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "blank lines around the rows": HEADER + "\n\n" + BODY + "\n,,\n  \n",
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made by hand, on paper, twice\n# version 2\n" + CLEAN + "# end\n",
    "preamble": "Wave,3\nExported:,2024-01-31\n" + CLEAN,
    "wide preamble": "Run,7,2\n\n" + CLEAN,
    "groups of columns": "Size,,Other\n" + CLEAN,
    "units": HEADER + "\ncm,m2,kg\n" + BODY,
    "some units": HEADER + "\n(cm),,\n" + BODY,
    "three header rows": HEADER
    + '\nAge?,Why?,Who?\n"{""Id"":1}","{""Id"":2}","{""Id"":3}"\n'
    + BODY,
    "two files joined": CLEAN.replace("7,8", HEADER + "\n7,8"),
    "footnotes": CLEAN + "\nSource: a survey, 2024\n* rounded, as usual, to cents, or so\n",
    "footnote from a spreadsheet": CLEAN + "Prices are in euros,,\n",
    "totals and a footnote": CLEAN + "\nTotal,15.25,202\nMean,5.08,202\nNote: rounded\n",
    "fence": "Here it is, as asked, in full:\n```csv\n"
    + CLEAN
    + "```\nAsk again, if need be, soon.",
    "Markdown": "| a | b c | é |\n|:--|--:|---|\n| 1.5 | 2 | -3 |\n"
    "| 4 | 5.25 | 6e2 |\n| 7 | 8 | 9 |\n",
    "psql": " a | b c | é\n---+---+---\n1.5 | 2 | -3\n 4 | 5.25 | 6e2\n 7 | 8 | 9\n(3 rows)\n",
    "MySQL": "+--+--+--+\n| a | b c | é |\n+--+--+--+\n| 1.5 | 2 | -3 |\n| 4 | 5.25 | 6e2 |\n"
    "| 7 | 8 | 9 |\n+--+--+--+\n3 rows in set (0.00 sec)\n",
    "DuckDB": "┌─┬─┬─┐\n│ a │ b c │ é │\n│ double │ double │ int32 │\n├─┼─┼─┤\n"
    "│ 1.5 │ 2 │ -3 │\n│ 4 │ 5.25 │ 6e2 │\n│ 7 │ 8 │ 9 │\n└─┴─┴─┘\n",
    "sqlcmd": HEADER + "\n-,---,-\n" + BODY + "\n(3 rows affected)\n",
    "dashes for units": HEADER + "\n-,-,\n" + BODY,
    "padded with NUL": CLEAN.replace("c,", "c\0,"),
    "title": "Survey\n\n" + CLEAN,
    "titles from a spreadsheet": "Survey of 2024,,\nSecond line,,\n,,\n" + CLEAN,
    "title with a comma": "Survey, spring\n" + CLEAN,
    "title of two lines": '"Survey\nspring"\n' + CLEAN,
    "numpy's header": '# a "b c" é\n' + BODY.replace(",", " "),
    "numpy's header with commas": "# " + CLEAN,
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "R's write.table": '"a" "b c" "é"\n"1" 1.5 2 -3\n"2" 4 5.25 600\n"3" 7 8 9\n',
    "tabs and spaces": 'a\t"b c"\té\n1.5\t2\t-3\n4 5.25\t6e2\n7\t8\t9\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
}


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, name="points.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_points(tmp_path / name, **options)

    return save_and_read


@pytest.mark.parametrize("form", SAME)
def test_forms_of_one_table(read, form):
    table = read(SAME[form])
    assert list(table.columns) == ["a", "b c", "é"]
    assert table.to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (BODY, {}, VALUES),
        ("Survey\n" + BODY, {}, VALUES),
        (BODY.replace(",", ";").replace(".", ","), {}, VALUES),
        (gzip.compress(CLEAN.encode(), mtime=0), {"name": "POINTS.CSV.GZ"}, VALUES),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}, VALUES),
        ("0,1,2\n" + BODY, {"header": True}, VALUES),
        ("0,1,2\n" + BODY, {"header": False}, [[0, 1, 2], *VALUES]),
        ("Wave,3\n" + CLEAN, {"skip": 1}, VALUES),
        (CLEAN, {"columns": ["É", "A"]}, [row[::-2] for row in VALUES]),
        ("id,x\np,1\nq,2\n", {"drop": "ID"}, [[1], [2]]),
        ("Land,7,3\np,1,2\n", {"id": "land"}, [[1, 2]]),
        ("x;y\n1.234;0.500\n", {}, [[1.234, 0.5]]),
        ("id,x,y\np,NA,\nq,1,2\nr,3,4\n", {"id": "id", "missing": "drop"}, [[1, 2], [3, 4]]),
        (",x\n0,1.5\n0,3\n", {}, [[1.5], [3]]),
        ("Unnamed: 0,x\n0,1.5\n1,3\n", {}, [[1.5], [3]]),
        ('"x"\n"1" 1.5\n"2" 3\n', {}, [[1.5], [3]]),
        ("7\t0.5 1.5\n9\t2 4\n", {}, [[7, 0.5, 1.5], [9, 2, 4]]),
        ("p 1,5\nq 2,25\n", {"id": "x0"}, [[1.5], [2.25]]),
        ("note\n" * 600 + CLEAN, {"skip": 600}, VALUES),
        ("x,y\n#DIV/0!,1\n2,\\N\n3,4\n5,6\n", {"missing": "drop"}, [[3, 4], [5, 6]]),
        ("x;y\n1,5;12,125\n2,5;3,250\n", {}, [[1.5, 12.125], [2.5, 3.25]]),
        ("n,x\na,USD 12.50\nb,USD 3\n", {"id": "n"}, [[12.5], [3]]),
        (",a,a\n,min,max\nkey,,\np,1,2\nq,3,4\n", {"id": "key"}, [[1, 2], [3, 4]]),
        ("x\n1.5\n2\n", {}, [[1.5], [2]]),
        ("x\n1,5\n2,25\n", {"separator": "semicolon"}, [[1.5], [2.25]]),
        ("x,y\nTRUE,1\nfalse,2\n", {}, [[1, 1], [0, 2]]),
        ('x,y\n"$1,234.50",10%\n($2.00),58.1%\n', {}, [[1234.5, 0.1], [-2, 0.581]]),
        ('x,y\n"2,239",0.5\n950,2\n', {}, [[2239, 0.5], [950, 2]]),
        ("x;y\n1,5;1.250\n2,5;3\n", {}, [[1.5, 1250], [2.5, 3]]),
        ("x\ty\n1 250\t2\n3 500\t4\n", {}, [[1250, 2], [3500, 4]]),
        ("2,239;1\n950;2\n12,500;5\n", {"thousands": "comma"}, [[2239, 1], [950, 2], [12500, 5]]),
        ("2,239;1\n950;2\n12,500;5\n", {"decimal": "comma"}, [[2.239, 1], [950, 2], [12.5, 5]]),
        ("x;y\n1.234;2\n987;3\n", {"thousands": "point"}, [[1234, 2], [987, 3]]),
        ("land,2019,2020\np,5,9\nq,6,1\n", {"drop": "land"}, [[5, 9], [6, 1]]),
        ("sample,400,410,420\np,0.5,1,2\n", {"drop": "sample"}, [[0.5, 1, 2]]),
        ("land,1/22/20,1/23/20\np,5,9\n", {"drop": "land"}, [[5, 9]]),
        ("sample,Na\np,5\nq,6\n", {"drop": "sample"}, [[5], [6]]),
        ("who,age\nname,years\np,5\nq,6\n", {"header": 2, "drop": "who"}, [[5], [6]]),
        ("who,Other,age,Other\np,a,5,b\nq,c,6,d\n", {"columns": "age"}, [[5], [6]]),
        ("x,y\n0 days 01:00:00,1\n2 days,2\n", {}, [[3600, 1], [172800, 2]]),
        ("x;y\n" + "1;2\n" * 600 + "1,5;2\n", {}, [[1, 2]] * 600 + [[1.5, 2]]),
    ],
)
def test_other_tables(read, content, options, expected):
    assert read(content, **options).to_numpy().tolist() == expected


@pytest.mark.parametrize("name", ["Sample {}", "Top {}0 films", "May {} 2020"])
@pytest.mark.parametrize(
    ("separator", "header"),
    [("\t", None), *((mark, header) for mark in "\t,;" for header in ("name", "full name"))],
)
def test_numbers_in_names_are_not_clustered(tmp_path, name, separator, header):
    rows = [[name.format(row), str(row * row)] for row in (1, 2, 3)]
    lines = [[header, "x"], *rows] if header else rows
    (tmp_path / "a.txt").write_text("\n".join(map(separator.join, lines)))
    found = read_dataset(tmp_path / "a.txt", id=header or "x0")
    assert found.points.to_numpy().tolist() == [[1], [4], [9]]
    assert list(found.ids) == [row[0] for row in rows]


@pytest.mark.parametrize("separator", " \t,")
def test_the_row_names_of_r_are_ids(tmp_path, separator):
    content = '"x" "kind"\n"007" 1.5 "01"\n"012" 3 "02"\n'
    (tmp_path / "a.txt").write_text(content.replace(" ", separator))
    found = read_dataset(tmp_path / "a.txt", classes="kind")
    assert found.points.to_dict("list") == {"x": [1.5, 3]}
    assert (list(found.ids), list(found.classes)) == (["007", "012"], ["01", "02"])


def test_8000_columns(tmp_path, random):
    values = random.normal(size=(12, 8000))
    np.savetxt(tmp_path / "wide.csv", values, delimiter=",")
    np.testing.assert_array_equal(read_points(tmp_path / "wide.csv"), values)


def test_one_gap_leaves_a_wide_table_numbers(read, random):
    values = random.normal(size=(30, 5000))
    values[7, 1234] = np.nan
    table = read(pd.DataFrame(values).add_prefix("g").to_csv(index=False, na_rep="NA"))
    np.testing.assert_array_equal(table.to_numpy(), values, strict=True)


def test_a_footnote_leaves_whole_numbers_whole(read):
    assert list(read("a,b\n1,2\n3,5\n4,9\n\n(3 rows)\n\n").dtypes) == [np.int64] * 2


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_late_fault_is_on_its_own_line_whether_the_file_or_its_bytes_are_parsed(read, end):
    with pytest.raises(ValueError, match="line 604 has more cells"):
        read(("Title\n\na,b\n" + "1,2\n" * 600 + "1,2,3\n").replace("\n", end))


def test_a_last_row_called_all_is_no_total_for_one_number_alone(read):
    assert len(read("how,a,b,c\nnone,1,50,7\nsome,2,10,9\nall,3,99,-4\n")) == 3


def test_a_row_of_totals(read):
    with pytest.warns(UserWarning, match=r"line 5 looks like totals, and is left out"):
        assert read(CLEAN + "12.5,15.25,606\n").to_numpy().tolist() == VALUES
    assert len(read(CLEAN + "12.5,15.25,606\n", totals=False)) == 4
    assert read(CLEAN + "1,2,3\n", totals=True).to_numpy().tolist() == VALUES
    shops = "shop,sold,rating\np,40,2\nq,12,3\nr,30,2.5\n"
    assert list(read(shops + "Total,82,2.5\n")["shop"]) == ["p", "q", "r"]
    with pytest.warns(UserWarning, match=r"is kept; data\.totals=true"):
        assert len(read(shops + "Total,7,1\n")) == 4


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n,\n1,2\n3,4\n", {"a": [None, 1, 3], "b": [None, 2, 4]}),
        ("a,b\n1,2\n\n3,4\n5,6\n", {"a": [1, None, 3, 5], "b": [2, None, 4, 6]}),
        ("a,b\n\n1,2\n\n,\n\n3,4\n\n", {"a": [1, None, 3], "b": [2, None, 4]}),
        ("a\n\n1\n2\n", {"a": [None, 1, 2]}),
        ("a,b\np,1\nq,2\nNew York,\n", {"a": ["p", "q", "New York"], "b": [1, 2, None]}),
        ("red,NA\nblue,1\ngreen,2\n", {"x0": ["red", "blue", "green"], "x1": [None, 1, 2]}),
        ("p,u\nq,v\np,v\nq,u\n", {"x0": list("pqpq"), "x1": list("uvvu")}),
        ("a,b\n1152921504606846977,1\n,2\n", {"a": [2**60 + 1, None], "b": [1, 2]}),
        ("n,p\nx,€5\ny,€6\n".encode("cp1252"), {"n": ["x", "y"], "p": [5, 6]}),
        (
            "car        mpg cyl\nMazda RX4 21.0   6\nValiant          4\nFiat      18.1   8\n",
            {"car": ["Mazda RX4", "Valiant", "Fiat"], "mpg": [21, None, 18.1], "cyl": [6, 4, 8]},
        ),
        (
            "shop,n\np,10\nq,5\nEast Total,15\nr,20\ns,1\nWest Total,21\nGrand Total,36\n",
            {"shop": ["p", "q", None, "r", "s"], "n": [10, 5, None, 20, 1]},
        ),
        ("who,n\nAll,7\nTotal,9\np,4\nq,5\n", {"who": ["All", None, *"pq"], "n": [7, None, 4, 5]}),
        (
            "sex,n\nF,1\nM,2\nTotal,3\nF,4\nM,5\nTotal,9\n",
            {"sex": ["F", "M", "Total"] * 2, "n": [1, 2, 3, 4, 5, 9]},
        ),
        (
            'page,n,rate\np,"$1,200",4\nq,$30,2\nr,$4,1\n,"$1,234",3.9\n',
            {"page": ["p", "q", "r"], "n": [1200, 30, 4], "rate": [4, 2, 1]},
        ),
        ("a,b\n,,\n1,2\n3,5\n", {"a": [None, 1, 3], "b": [None, 2, 5]}),
        ("v,n,note\nTRUE,1\n,2\n", {"v": [True, None], "n": [1, 2], "note": [None, None]}),
        ("Size,,\nID,a,Response\n1,2,0\n3,4,1\n", {"ID": [1, 3], "a": [2, 4], "Response": [0, 1]}),
        (
            "n name\n- -----\n1 Al Bo\n2 Cy\n\n(2 rows affected)\n",
            {"n": [1, 2], "name": ["Al Bo", "Cy"]},
        ),
        ("a,a,a.1\n1,2,3\n", {"a": [1], "a.2": [2], "a.1": [3]}),
        ("c,n\nNA,NA\nEU ,1\neu,2\n", {"c": ["NA", "EU ", "eu"], "n": [None, 1, 2]}),
        ("zip,n\n02139,1\n10001,2\n", {"zip": ["02139", "10001"], "n": [1, 2]}),
        ("n,v\n1,TRUE\n2,\n3,FALSE\n", {"n": [1, 2, 3], "v": [True, None, False]}),
        ('n,v\n1,"a, b\nc, d"\n2,e\n', {"n": [1, 2], "v": ["a, b\nc, d", "e"]}),
        (
            "id,Rate,,Age\n,tea,milk,Response\n7,1,2,30\n8,3,4,40\n",
            {"id": [7, 8], "Rate tea": [1, 3], "Rate milk": [2, 4], "Age": [30, 40]},
        ),
        (
            "Likes,,Town\ntea,milk,Response\n" + "tea,,a\n,milk,b\n" * 4,
            {
                "Town": ["a", "b"] * 4,
                "Likes tea": ["tea", None] * 4,
                "Likes milk": [None, "milk"] * 4,
            },
        ),
        (
            ",A,B,C\nA,0\nB,1,0\nC,2,3,0\n",
            {"A": [0, 1, 2], "B": [None, 0, 3], "C": [None, None, 0]},
        ),
        (
            "city,A,B,C\nA,,,\nB,1,,\nC,2,3,\n",
            {"city": list("ABC"), "A": [None, 1, 2], "B": [None, None, 3], "C": [None] * 3},
        ),
        ("A\nB,1\nC,2,3\n", {"x0": list("ABC"), "x1": [None, 1, 2], "x2": [None, None, 3]}),
        (
            "d,n\n13/02/2024,1\n01/03/2024,2\n",
            {"d": [pd.Timestamp("2024-02-13"), pd.Timestamp("2024-03-01")], "n": [1, 2]},
        ),
    ],
)
def test_every_cell_keeps_its_place(read, content, expected):
    table = read(content).astype(object)
    assert table.where(table.notna(), None).to_dict("list") == expected


def test_text_that_starts_late_in_a_large_file(read):
    rows = [f"{10000 + row % 9},{row % 7},1\n" for row in range(300_000)]
    rows[200_000:210_000] = ["02139,NA,1\n"] * 10_000
    rows[-2] = "10000,1,seven\n"
    table = read("zip,n,stray\n" + "".join(rows))
    assert table.iloc[[0, 200_000, -2], [0, 2]].to_numpy().tolist() == [
        ["10000", "1"],
        ["02139", "1"],
        ["10000", "seven"],
    ]
    assert table["n"].isna().sum() == 10_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2,239;1\n950;2\n12,500;5\n", r"'2,239'.*data\.thousands=comma or data\.decimal=comma"),
        ("x\ty\n1,250\t2\n3,500\t4\n", r"data\.decimal=comma"),
        ("x;y;z\n2,239;0,5;1,234,567\n950;1,5;7\n", r"data\.thousands=comma"),
        ("x;y\n1.234;2\n987;3\n", r"data\.decimal=point"),
        ("x,y\n01/02/2024,1\n03/04/2024,2\n", r"data\.day_first"),
        (
            'x,y\n1,"a\nb"\n' + "".join(f"{n},c\n" for n in range(20)) + "?!,c\n",
            "line 24, column 'x'",
        ),
    ],
)
def test_a_doubtful_column_is_an_error_only_when_it_is_used(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    frame = decode(tmp_path / "a.csv").frame.iloc[:, :1]
    with pytest.raises(ColumnsError, match=message):
        as_numbers(frame.iloc[:, 0], find_readings(frame)[0])


def test_stored_readings_come_before_the_cells(tmp_path):
    (tmp_path / "a.csv").write_text("N,day,code,other\n1.234,01/02/2024,5,1\n")
    readings = {"n": Reading(decimal=","), "DAY": Reading("date", day_first=True)}
    readings |= {"code": Reading("text")}
    frame = decode(tmp_path / "a.csv", readings=readings, columns=[*readings, "absent"]).frame
    assert frame.iloc[0].tolist() == [1234, pd.Timestamp("2024-02-01"), "5"]


def test_how_a_column_was_written_is_noted(read):
    table = read("a,b,c\n10%,1,2\n20%,2,3\n", drop="c")
    assert [own.is_percent for own in find_readings(table)] == [True, False]


def test_transposing(tmp_path):
    (tmp_path / "a.csv").write_text("gene,Strand,s,t\ng,+,1,2\nh,-,3,4\nh,+,5,6\n")
    with pytest.warns(UserWarning, match="'Strand' describes the features"):
        found = read_dataset(tmp_path / "a.csv", transpose=True, id="gene", drop="G")
    assert found.points.to_dict("list") == {"h": [3, 4], "h.1": [5, 6]}
    assert list(found.ids) == ["s", "t"]
    (tmp_path / "a.csv").write_text("gene,Chr,s,t\ng,1,1,2\nh,X,3,4\ni,2,5,6\n")
    with pytest.raises(ValueError, match=r"line 3, column 'Chr' holds 'X'.*data\.drop=Chr$"):
        read_dataset(tmp_path / "a.csv", transpose=True)


def test_ids_categories_and_fills_are_those_of_a_model(tmp_path):
    rows = "".join(f"{7 * n},{n % 3},{n % 2 or ''},{'ab'[n % 3 > 0]}\n" for n in range(6))
    (tmp_path / "a.csv").write_text("ShopID,size,x,kind\n" + rows + "50,1,4,NA\n")
    found = read_dataset(tmp_path / "a.csv", find_id=True, categorical="size", missing="mean")
    assert list(found.ids) == [*map(str, range(0, 42, 7)), "50"]
    assert list(found.points["size"].cat.categories) == ["0", "1", "2"]
    assert list(found.points["x"]) == [1.75, 1] * 3 + [4]
    assert list(found.points["kind"]) == list("abbabbb")


def test_a_saved_index_is_not_clustered(read):
    assert read(",x,y\n0,1.5,2\n1,3,4\n").to_numpy().tolist() == [[1.5, 2], [3, 4]]
    assert read(",x\n0,1.5\n1,3\n").to_dict("list") == {"x": [1.5, 3]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (HEADER, "header but no rows"),
        ("Survey\n\n" + CLEAN.replace("5.25", ""), "line 5, column 'b c'"),
        (HEADER + "\nNA,NA,NA\n" + BODY, "line 2"),
        (CLEAN + "1,2\n", "line 5, column 'é'"),
        (CLEAN + "1,2,3,4\n", "line 5 has more cells"),
        (HEADER + "\n" + BODY * 200 + "1,2,3,4\n", "line 602 has more cells"),
        (BODY.replace("1.5", "1.5x"), r"data\.header"),
        ("0,1,2\n" + BODY, r"data\.header"),
        ("who,age\nname,years\np,5\nq,6\n", r"data\.header=2 or data\.header=1"),
        ("x\n1,5\n2,25\n", r"data\.separator"),
        ("price\n1,200\n950\n3,400\n", r"data\.separator"),
        ("p,,\nq,1,5\nr,3,8\n", "a title or a row"),
        ("x,y\n0.5,1,2\n1.5,3,4\n", "line 2 has more cells"),
        ("x,y\n1,1,2\n1,3,4\n", "line 2 has more cells"),
        ('n,x,y\na,0,0\n"5 pipe,1,1\nb,2,2\nc 3",9,9\nd,8,8\n', "line 3 opens a quote that runs"),
        ('x,note\n1,"big\n2,small\n3,pipe 5"\n', "line 2 opens a quote that runs"),
        ('x,note\n1,a\n2,"big\n3,small\n', "line 3 opens a quote that is never closed"),
        (CLEAN.encode("utf-16-le"), r"data\.encoding"),
    ],
)
def test_the_message_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, missing="error")


def test_an_unknown_column(read):
    with pytest.raises(ValueError, match="names 'z', but the columns are 'a', 'b c'"):
        read(CLEAN, drop=["z"])


def test_arrays_keep_their_precision_and_pickles_are_refused(tmp_path, dtype):
    X, path = blobs(9, 2).astype(dtype), tmp_path / "points.npy"
    np.save(path, X)
    np.testing.assert_array_equal(read_points(path).to_numpy(), X, strict=True)
    np.save(path, np.array([{}]))
    with pytest.raises(ValueError, match="objects"):
        read_points(path)


def test_one_row_above_empty_lines(read):
    assert read("1.5,2.5\n\n\n").to_numpy().tolist() == [[1.5, 2.5]]
