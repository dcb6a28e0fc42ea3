"""Parquet, xlsx and NumPy's files, and the columns that are not clustered."""

import datetime
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

from gpuclust.data import blobs, read_dataset, read_points
from gpuclust.data.chunks import PieceReader, pieces_of
from gpuclust.validation import check_points

openpyxl = pytest.importorskip("openpyxl", reason="GPU machines have only the numerical libraries")
POINTS = pd.DataFrame(blobs(6, 2).round(12), columns=["a", "b c"])
TABLE = POINTS.assign(key=["007", "1.10", "3", "4", "5", "6"], kind=list("xyxyxy"))
SAVERS = {
    "points.csv": lambda path: TABLE.to_csv(path, index=False),
    "points.tsv.gz": lambda path: TABLE.to_csv(path, sep="\t", decimal=",", index=False),
    "points.PARQUET": TABLE.to_parquet,
    "indexed.parquet": TABLE.set_index("key").to_parquet,
    "points.xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=2, startcol=1),
    "records.npy": lambda path: np.save(path, TABLE.to_records(False, {"key": "U4", "kind": "U1"})),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("points.xlsx")
    return "points.xlsx"


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same(name):
    SAVERS[name](name)
    found = read_dataset(name, id="KEY", classes="kind")
    pd.testing.assert_frame_equal(found.points, POINTS, check_exact=True)
    assert (list(found.ids), list(found.classes)) == (list(TABLE["key"]), list(TABLE["kind"]))
    assert list(read_points(name, id="key")["kind"]) == list(TABLE["kind"])


@pytest.mark.parametrize("ending", ["", "NA,NA\n", "NULL ,NULL \n"])  # The last makes them text.
def test_every_digit_is_read(tmp_path, ending):
    values = blobs(300, 2) * 1e-7
    text = pd.DataFrame(values, columns=["a", "b"]).to_csv(index=False)
    (tmp_path / "points.csv").write_text(text + ending)
    np.testing.assert_array_equal(read_points("points.csv", missing="drop"), values)


def test_a_sheet_with_a_title_and_an_empty_row():
    rows = [["Survey"], [], ["Height\n(cm)", "b"], [1.5, 2], [], ["3", 1]]
    np.testing.assert_array_equal(read_points(workbook(one=rows)), [[1.5, 2], [np.nan] * 2, [3, 1]])
    with pytest.raises(ValueError, match=r"row 5, column 'Height"):
        read_points(workbook(one=rows), missing="error")


def test_a_sheets_formats_read_as_their_text_does(tmp_path):
    day, wait = datetime.datetime(2024, 2, 1), datetime.timedelta(hours=2)
    rows = [
        ["share", "zip", "day", "wait"],
        [58.1 / 100, 2139, day, wait],
        [0.07, 10001, day, wait],
    ]
    book = openpyxl.load_workbook(workbook(one=rows))
    for share, code, *_ in book["one"][2:3]:
        share.number_format, code.number_format = "0.0%", "00000"
    book.save("points.xlsx")
    text = "share,zip,day,wait\n58.1%,02139,2024-02-01,7200.0\n7%,10001,2024-02-01,7200.0\n"
    (tmp_path / "a.csv").write_text(text)
    pd.testing.assert_frame_equal(
        read_points("points.xlsx"), read_points("a.csv"), check_exact=True
    )


@pytest.mark.parametrize("title", ["Notes", "Sheet2"])
def test_a_sheet_of_notes_is_passed_over(title):
    notes = [["Made by hand"], ["a", "the height"], ["version", 2]]
    with pytest.warns(UserWarning, match="sheet 'table' is read"):
        found = read_points(workbook(**{title: notes}, table=[["a", "b"], [1, 2], [3, 4]]))
    assert found.to_dict("list") == {"a": [1, 3], "b": [2, 4]}


def test_only_a_cell_of_text_may_have_a_point_for_thousands():
    rows = [["a", "b", "c"], ["39,1", "3.750", 1.125], ["40,25", "950", 2]]
    assert read_points(workbook(one=rows)).iloc[0].tolist() == [39.1, 3750, 1.125]


def test_several_sheets():
    path = workbook(first=[[1.5, 2]], second=[[3.5, 4]])
    with pytest.raises(ValueError, match=r"'first', 'second'; choose one with data\.sheet"):
        read_points(path)
    assert read_points(path, sheet="Second").to_numpy().tolist() == [[3.5, 4]]


def test_a_hidden_sheet_is_read_only_by_name():
    book = openpyxl.load_workbook(workbook(lists=[[1.5, 2]], shown=[[3.5, 4]]))
    book["lists"].sheet_state = "hidden"
    book.save("points.xlsx")
    assert read_points("points.xlsx").to_numpy().tolist() == [[3.5, 4]]
    assert read_points("points.xlsx", sheet="lists").to_numpy().tolist() == [[1.5, 2]]


@pytest.mark.parametrize("place", ["D700", "XFD2", "C1"])
def test_a_cell_with_only_a_style(place):
    rows = [[row + 0.5, row % 7] for row in range(600)]
    book = openpyxl.load_workbook(workbook(one=[["a", "b"], *rows]))
    book["one"][place].font = openpyxl.styles.Font(bold=True)
    book.save("points.xlsx")
    assert read_points("points.xlsx").to_numpy().tolist() == rows


def test_a_sheets_names_stay_above_their_columns():
    found = read_points(workbook(one=[["a", "b"], [1, 2, 3], [4, 5, 6]]))
    assert found.to_dict("list") == {"a": [1, 4], "b": [2, 5], "x2": [3, 6]}


def test_a_damaged_sheet():
    with (
        zipfile.ZipFile(workbook(one=[[1.5, 2]])) as whole,
        zipfile.ZipFile("cut.xlsx", "w") as cut,
    ):
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -20 if "worksheets" in name else None])
    with pytest.raises(ValueError, match="damaged"):
        read_points("cut.xlsx")


def test_parquet_keeps_long_ids_and_levels():
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({"id": [2**60 + 1, None], "a": [1, 2]}), "a.parquet")
    assert read_dataset("a.parquet", id="id").ids[0] == str(2**60 + 1)
    levels = pd.MultiIndex.from_tuples([("p", "min"), ("p", "max")])
    pd.DataFrame(np.eye(2), levels, levels).to_parquet("b.parquet")
    found = read_dataset("b.parquet")
    assert list(found.points) == list(found.ids) == ["p min", "p max"]


@pytest.mark.parametrize("kind", ["list", "large_list", "fixed_size_list"])
@pytest.mark.parametrize("by_pandas", [False, True])
def test_a_list_column_gives_its_entries(kind, by_pandas):
    import pyarrow.parquet

    make = pyarrow.large_list if kind == "large_list" else pyarrow.list_
    lists = make(pyarrow.float32(), 2) if kind == "fixed_size_list" else make(pyarrow.float32())
    vectors = POINTS.to_numpy(np.float32)
    tags = [["a"] * row for row in range(6)]
    table = pyarrow.table(
        {"n": range(6), "E": pyarrow.array(vectors.tolist(), lists), "tags": tags}
    )
    if by_pandas:
        table.to_pandas(types_mapper=pd.ArrowDtype).to_parquet("a.parquet")
    else:
        pyarrow.parquet.write_table(table, "a.parquet")
    np.testing.assert_array_equal(read_points("a.parquet", columns="e"), vectors, strict=True)
    assert list(read_points("a.parquet", drop="tags")) == ["n", "E[0]", "E[1]"]
    assert list(read_points("a.parquet", drop=["E", "tags"])) == ["n"]
    assert list(read_points("a.parquet", columns="E[1]")["E[1]"]) == list(vectors[:, 1])


@pytest.mark.parametrize("lists", [[[1.5], [1, 2]], [[1.5, 2], None], [["a"], ["b"]]])
def test_lists_that_are_no_matrix_stay_one_column(lists):
    pd.DataFrame({"e": lists, "x": 0.5}).to_parquet("a.parquet")
    assert list(read_points("a.parquet")) == ["e", "x"]
    assert list(read_points("a.parquet", drop="e")) == ["x"]


@pytest.mark.parametrize(
    ("rows", "ids"), [(slice(4, None), "45"), (slice(0, 6, 2), "024"), (slice(3), None)]
)
def test_a_saved_range_is_the_ids_unless_it_counts_from_0(rows, ids):
    POINTS[rows].to_parquet("a.parquet")
    found = read_dataset("a.parquet")
    assert (found.ids is None) if ids is None else (list(found.ids) == list(ids))
    np.testing.assert_array_equal(found.points, POINTS[rows])


def test_big_endian_arrays():
    X, y = POINTS.to_numpy(">f8"), np.arange(6).astype(">i4")
    np.savez("a.npz", X=X, y=y, key=y.astype(">U1"))
    np.save("a.npy", X)
    np.save("records.npy", np.rec.fromarrays([*X.T, y], names="a,b,y"))
    for name, key in (("a.npz", "key"), ("records.npy", "y")):
        found = read_dataset(name, classes="y", id=key)
        np.testing.assert_array_equal(found.points, POINTS.to_numpy(), strict=True)
        assert list(found.classes) == list(found.ids) == list("012345")
    np.testing.assert_array_equal(read_points("a.npy"), POINTS.to_numpy(), strict=True)


def test_marks_of_no_class(tmp_path):
    (tmp_path / "a.csv").write_text("a,c\n1,1\n2,1.0\n3,NA\n4,none\n5,\n")
    with pytest.warns(UserWarning, match="NA is taken as no class"):
        assert list(read_dataset("a.csv", classes="c").classes.factorize()[0]) == [0, 0, -1, 1, -1]


def test_archives():
    np.savez("one.npz", X=POINTS, y=np.arange(6) % 2, notes=np.array([Trap()]))
    found = read_dataset("one.npz", classes="y")
    np.testing.assert_array_equal(found.points, POINTS)
    assert list(found.classes) == list("010101")
    np.savez_compressed("two.npz", train=POINTS, test=POINTS[:2])
    with pytest.raises(ValueError, match=r"data\.array"):
        read_points("two.npz")
    assert len(read_points("two.npz", array="test")) == 2


def test_an_array_stays_mapped():
    np.save("points.npy", POINTS.to_numpy().copy(order="C"))
    array = check_points(read_points("points.npy"))
    np.load("points.npy", mmap_mode="r+")[0, 0] = 12345
    assert array[0, 0] == 12345


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize("suffix", ["pkl", "npy", "npz", "parquet", "xlsx", "csv", "csv.gz"])
def test_a_pickle_by_any_name_is_refused(tmp_path, suffix):
    (tmp_path / f"points.{suffix}").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match="cannot read"):
        read_points(f"points.{suffix}")


def test_a_pickle_inside_an_archive_is_refused():
    np.savez("points.npz", X=np.array([[Trap()]]))
    with pytest.raises(ValueError, match="cannot read"):
        read_points("points.npz")


@pytest.mark.parametrize(
    ("missing", "expected"), [("drop", [1, 2, 9]), ("mean", [1, 4, 2, 9]), ("median", [1, 2, 2, 9])]
)
@pytest.mark.parametrize("name", ["points.csv", "points.parquet"])
def test_missing_values(name, missing, expected):
    table = pd.DataFrame({"a": [1, None, 2, 9], "b": 0.5}).convert_dtypes()
    table.to_parquet(name) if "parquet" in name else table.to_csv(name, index=False, na_rep="N/A")
    with pytest.raises(ValueError, match=r"(line 3|row 1), column 'a'.*data\.missing"):
        read_points(name, missing="error")
    assert list(read_points(name, missing=missing)["a"]) == expected


def test_a_folder_has_its_partitions_and_its_late_columns(tmp_path):
    parts = {
        "year=2023/town=A%20B": {"n": [1, 2], "price": ["$1.50", "$2"]},
        "year=2024/town=C": {"n": [3.5], "price": ["$1,000"], "late": [2**60 + 1], "tag": ["x"]},
    }
    for folder, columns in parts.items():
        (tmp_path / folder).mkdir(parents=True)
        pd.DataFrame(columns).to_parquet(tmp_path / folder / "part.parquet")
    reader = PieceReader(pieces := pieces_of(tmp_path), drop="TAG")
    frames = [reader.frame(piece) for piece in pieces]
    assert all(frame.dtypes.equals(reader.first.frame.dtypes) for frame in frames)
    whole = pd.concat(frames)
    assert list(whole.index) == [0, 1, 2]
    assert whole.to_dict("list") == {
        "n": [1, 2, 3.5],
        "price": [1.5, 2, 1000],
        "year": [2023, 2023, 2024],
        "town": ["A B", "A B", "C"],
        "late": [None, None, 2**60 + 1],
    }
    assert reader.frame(pieces[0], ["town", "late"]).shape == (2, 2)


def test_parquet_keeps_its_types():
    order = pd.CategoricalDtype(["low", "high"], ordered=True)
    table = pd.DataFrame({"q": pd.Series(["high", "low"], dtype=order), "c": ["red  ", "Red"]})
    moments = pd.to_datetime(["2024-01-01 12:00+02:00"] * 2)
    table.assign(wait=pd.to_timedelta([1, 90], "min"), at=moments).to_parquet("a.parquet")
    found = read_points("a.parquet")
    pd.testing.assert_frame_equal(found[["q", "c"]], table)
    assert list(found["wait"]) == [60, 5400]
    assert found["at"][0] == pd.Timestamp("2024-01-01 10:00")
