"""A file as people save it gives the clean file's numbers, or a message that names the cause."""

import gzip

import numpy as np
import pytest

from gpuclust.data import blobs, read_dataset, read_points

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
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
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
        ("id,x,y\np,NA,\nq,1,2\n", {"id": "id", "missing": "drop"}, [[1, 2]]),
        (",x\n0,1.5\n0,3\n", {}, [[1.5], [3]]),
        ("Unnamed: 0,x\n0,1.5\n1,3\n", {}, [[1.5], [3]]),
        ('"x"\n"1" 1.5\n"2" 3\n', {}, [[1.5], [3]]),
        ("7\t0.5 1.5\n9\t2 4\n", {}, [[7, 0.5, 1.5], [9, 2, 4]]),
        ("p 1,5\nq 2,25\n", {"id": "x0"}, [[1.5], [2.25]]),
        ("note\n" * 600 + CLEAN, {"skip": 600}, VALUES),
        ("x\n1.5\n2\n", {}, [[1.5], [2]]),
        ("x\n1,5\n2,25\n", {"separator": "semicolon"}, [[1.5], [2.25]]),
        ("x,y\nTRUE,1\n\nfalse,2\n", {}, [[1, 1], [0, 2]]),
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
    text = '"x" "kind"\n"007" 1.5 "01"\n"012" 3 "02"\n'
    (tmp_path / "a.txt").write_text(text.replace(" ", separator))
    with pytest.warns(UserWarning, match="one cell short"):
        found = read_dataset(tmp_path / "a.txt", classes="kind")
    assert found.points.to_dict("list") == {"x": [1.5, 3]}
    assert (list(found.ids), list(found.classes)) == (["007", "012"], ["01", "02"])


def test_8000_columns(tmp_path, random):
    values = random.normal(size=(12, 8000))
    np.savetxt(tmp_path / "wide.csv", values, delimiter=",")
    np.testing.assert_array_equal(read_points(tmp_path / "wide.csv"), values)


def test_a_row_of_totals(read):
    with pytest.warns(UserWarning, match=r"line 5 holds the sums.*left out"):
        assert read(CLEAN + "Total,15.25,606\n").to_numpy().tolist() == VALUES
    with pytest.warns(UserWarning, match=r"data\.totals"):
        assert len(read(CLEAN + "12.5,15.25,606\n")) == 4
    assert read(CLEAN + "12.5,15.25,606\n", totals=True).to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + ",,\n" + BODY, "empty rows inside the table, first at line 5"),
        ('x,note\n1,"big\n2,small\n3,pipe 5"\n', "line 2 opens a quote"),
        ("x,,note\n1,2,a\n", "column 2 has no name"),
    ],
)
def test_a_doubtful_reading_gets_a_warning(read, content, message):
    with pytest.warns(UserWarning, match=message):
        read(content, drop="note" if "note" in content else ())


def test_a_saved_index_is_not_clustered(read):
    with pytest.warns(UserWarning, match="row labels"):
        assert read(",x,y\n0,1.5,2\n1,3,4\n").to_numpy().tolist() == [[1.5, 2], [3, 4]]
        assert read(",x\n0,1.5\n1,3\n").to_dict("list") == {"x": [1.5, 3]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (HEADER, "header but no rows"),
        ("Survey\n\n" + CLEAN.replace("5.25", ""), "line 5, column 'b c' has no value"),
        (CLEAN.replace("1.5", "NA"), "line 2, column 'a' has no value"),
        (HEADER + "\nNA,NA,NA\n" + BODY, "lines 1 and 2|line 2"),
        (CLEAN.replace("7", "seven"), r"line 4, column 'a' holds 'seven'.*data\.drop=a"),
        (CLEAN.replace("7", "inf"), "not a finite number"),
        (CLEAN + "1,2\n", "line 5, column 'é' has no value"),
        (CLEAN + "1,2,3,4\n", "line 5 has more cells"),
        (HEADER + "\n" + BODY * 200 + "1,2,3,4\n", "line 602"),
        (BODY.replace("1.5", "1.5x"), r"data\.header"),
        ("0,1,2\n" + BODY, r"data\.header"),
        (HEADER + "\ncm,cm,kg\n" + BODY, r"data\.skip"),
        ("x\n1,5\n2,25\n", r"data\.separator"),
        ("x\ty\n1,250\t2\n3,500\t4\n", r"data\.decimal"),
        ("x;y\n1,5;1.250\n2,5;3\n", "'1.250' could mark decimals or thousands"),
        ("x;y\n1.234;2\n987;3\n", r"data\.decimal=point"),
        ("land,2019,2020\np,5,9\n", r"data\.header"),
        ("sample,400,410,420\np,0.5,1,2\n", r"data\.header"),
        ("p,,\nq,1,5\nr,3,8\n", "a title or a row"),
        ("x,y\n0.5,1,2\n1.5,3,4\n", "line 2 has more cells"),
        ("x,y\n1,1,2\n1,3,4\n", "line 2 has more cells"),
        ("x\ty\n1 250\t2\n3 500\t4\n", r"data\.thousands=space"),
        ("a,a\n1,2\n", "2 columns are called 'a'"),
        (CLEAN.encode("cp1252"), r"data\.encoding"),
    ],
)
def test_the_message_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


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
