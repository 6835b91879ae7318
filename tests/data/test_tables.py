import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from featrace import InputError
from featrace.data.tables import delimited, find_column, read_table, table

CLEAN = (
    "town,mass,count,rate\n"
    "Orléans,1234.5,12000,-0.25\n"
    "Köln,2.5,7,0.125\n"
    "Orléans,NA,300,1.5\n"
    "Málaga,10.75,41,-3.0\n"
)
EXPECTED = pd.DataFrame(
    {
        "town": ["Orléans", "Köln", "Orléans", "Málaga"],
        "mass": [1234.5, 2.5, np.nan, 10.75],
        "count": [12000, 7, 300, 41],
        "rate": [-0.25, 0.125, 1.5, -3.0],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234,5", "1.234,5").replace("12000", "12.000"),
    "thousands spaces": GERMAN.replace("1234,5", "1\u00a0234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("12000", '"12,000"'),
    "minuses": CLEAN.replace("-0.25", "\u22120.25").replace("-3.0", "(3.0)"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Survey, spring\n\n" + CLEAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "export details": "# rows: 4\nMade:,2024\n" + CLEAN,
    "group names": "Place,Size,Size,Size\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": f"{HEADER}\nname,kg,n,1/s\n{BODY}",
    "repeated header": CLEAN.replace("Málaga", f"{HEADER}\nMálaga"),
    "footer": CLEAN + "Total,1247.75,12348,-1.625\n\nSource: a survey\n",
    "cut short": CLEAN + "Köln,3.",
    "fenced": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return run


@pytest.mark.parametrize("bulk_bytes", [0, 10**9], ids=["bulk", "careful"])
@pytest.mark.parametrize("way", SAME)
def test_every_way_of_saving_gives_the_clean_table(read, way, bulk_bytes, monkeypatch):
    monkeypatch.setattr(delimited, "BULK_BYTES", bulk_bytes)
    pd.testing.assert_frame_equal(read(SAME[way]).frame, EXPECTED)


@pytest.mark.parametrize(
    ("way", "said"),
    [
        ("title", "Survey"),
        ("units", "kg"),
        ("footer", "2 lines"),
        ("cut short", "line 6"),
        ("windows-1252", "Windows-1252"),
        ("thousands points", "'12.000'"),
    ],
)
def test_choices_are_stated(read, way, said):
    assert said in " ".join(read(SAME[way]).notes)
    assert read(CLEAN).notes == ()


@given(
    st.lists(
        st.tuples(
            st.floats(allow_infinity=False), st.integers(-(10**9), 10**9), st.text("xy ,;\"'\né")
        ),
        min_size=1,
    ),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from([0, 10**9]),
)
def test_what_pandas_writes_comes_back(tmp_path_factory, rows, separator, bulk_bytes):
    rows = [(0.5, 1, ""), *rows]
    frame = pd.DataFrame([(a, b, f"x{c}y") for a, b, c in rows], columns=["a", "b", "c"])
    path = tmp_path_factory.mktemp("table") / "t.csv"
    frame.to_csv(path, sep=separator, decimal="," if separator == ";" else ".", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BULK_BYTES", bulk_bytes)
        pd.testing.assert_frame_equal(read_table(path).frame, frame, check_exact=True)


@pytest.mark.parametrize("late", ["", "oops,1,2\n", ",,\n", "x,y,z\n", '"1,5",2,3\n', "1,2\n"])
def test_a_late_oddity_in_a_large_file_is_read_as_in_a_small_one(read, late, monkeypatch):
    rows = "".join(f"{i / 7},{i},{i % 3}\n" for i in range(300))
    careful = read("x,y,z\n" + rows + late + rows)
    monkeypatch.setattr(delimited, "BULK_BYTES", 0)
    bulk = read("x,y,z\n" + rows + late + rows)
    pd.testing.assert_frame_equal(bulk.frame, careful.frame)
    assert bulk.notes == careful.notes


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        ("1.5,2\n3.5,4\n5,6\n", ["0", "1"], 3),
        ("0,1,2\n1.5,2,3\n3.5,4,5\n", ["0", "1", "2"], 2),
        ("0,1,y\n1.5,2,3\n3.5,4,5\n", ["0", "1", "y"], 2),
        ("400,410,kind\n" + "1.5,2,oak\n" * 9, ["400", "410", "kind"], 9),
        ("5.1,3.5,oak\n" * 9, ["0", "1", "2"], 9),
        (",a\n0,1.5\n1,2.5\n", ["Unnamed: 0", "a"], 2),
        ('"a" "b"\n"1" 1.5 2\n"2" 2.5 3\n', ["Unnamed: 0", "a", "b"], 2),
        ("# a,b\n1,2\n3,4\n", ["a", "b"], 2),
        ("# a b\n1 2\n3 4\n", ["a", "b"], 2),
        ("a,a,b\n1,2,3\n", ["a", "a.1", "b"], 1),
        ("loss\n0,5\n0,25\n", ["loss"], 2),
        ("Made,2024\n\na,b\n1,2\n3,4\n", ["a", "b"], 2),
        ("a,b\n1,2\n3,4\n" + "x,y\n" + "5,6\n" * 9, ["a", "b"], 12),
        ("name,b,c\nx,1,2\nlonely,,\ny,3,4\n", ["name", "b", "c"], 3),
    ],
)
def test_the_header_is_found(read, content, names, n_rows):
    frame = read(content).frame
    assert (list(frame), len(frame)) == (names, n_rows)


def test_a_stray_word_is_missing_but_a_grade_is_text(read):
    rows = [f"{'broken' if i == 5 else i / 2},{'3+' if i % 20 == 7 else i % 3}" for i in range(60)]
    result = read("size,children\n" + "\n".join(rows))
    assert result.frame["size"].isna().tolist() == [i == 5 for i in range(60)]
    assert result.frame["children"][7] == "3+"
    assert "'broken' in data row 6" in result.notes[0]
    assert "mixes numbers and text" in result.notes[1]


def test_percentages_booleans_and_spellings(read):
    result = read("p,ok,kind\n50%,TRUE,Oak\n12.5%,false,oak\n")
    assert result.frame.to_dict("list") == {
        "p": [0.5, 0.125],
        "ok": [True, False],
        "kind": ["Oak", "oak"],
    }
    assert "'Oak', 'oak'" in result.notes[-1]


@given(
    st.lists(st.sampled_from(["é", "Köln", "€5", "“x”", "°C", "µm", "½", "x²", "±"]), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]),
)
def test_each_documented_encoding_comes_back(tmp_path_factory, cells, encoding):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_text("size,unit\n" + "".join(f"1.5,{cell}\n" for cell in cells), encoding)
    assert read_table(path, text=True).frame["unit"].tolist() == cells


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("padding", range(4))
def test_an_accent_is_found_past_the_first_block_and_across_two(
    read, monkeypatch, encoding, padding
):
    monkeypatch.setattr("featrace.data.tables.text._SAMPLE_BYTES", 64)
    content = "n,town\n" + "1,x\n" * 40 + f"2,{'x' * padding}{'Orléans€' * 30}\n"
    assert read(content.encode(encoding)).frame["town"].iloc[-1].endswith("Orléans€")


def test_text_stays_as_written(read):
    frame = read("file,label\n007,NA\n1e3,\n", text=True).frame
    assert frame.to_numpy().tolist() == [["007", "NA"], ["1e3", ""]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4: 3 values"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: 3 values"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "line 3: a quote"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"\x80\x04\x95", "pickle"),
        (bytes(range(256)) * 4, "not a text file"),
        (b"PAR1 and no more", "damaged Parquet"),
        ("<html><body>Not found, sorry</body></html>", "HTML"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read(content)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(table, limit, 3)
    with pytest.raises(InputError, match=f"limit of 3 {limit[4:].lower()}"):
        read(CLEAN)


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Survey"],
        [],
        list(EXPECTED),
        *EXPECTED.replace(np.nan, None).to_numpy().tolist(),
    ]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    result = read_table(tmp_path / "t.xlsx")
    pd.testing.assert_frame_equal(result.frame, EXPECTED)
    assert "'Data'" in result.notes[0]


def test_parquet_feather_and_zip(tmp_path):
    EXPECTED.to_parquet(tmp_path / "t.parquet")
    EXPECTED.to_feather(tmp_path / "t.feather")
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(read_table(path).frame, EXPECTED)


def test_a_parquet_column_of_embeddings_is_spread_out(tmp_path):
    pd.DataFrame({"e": [[1.0, 2.0], [3.0, 4.0]], "y": [0, 1]}).to_parquet(tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet").frame
    assert frame.to_dict("list") == {"e_0": [1, 3], "e_1": [2, 4], "y": [0, 1]}


def test_numpy_files(tmp_path):
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "x.npz", X=x, y=np.array(["a", "b", "a"]), names=np.array(["p", "q"]))
    np.savez(tmp_path / "objects.npz", y=np.array([{}], object))
    frame = read_table(tmp_path / "x.npy").frame
    assert list(frame) == ["0", "1"] and frame.to_numpy().dtype == np.float32
    result = read_table(tmp_path / "x.npz")
    assert result.frame.to_dict("list") == {"X_0": [0, 2, 4], "X_1": [1, 3, 5], "y": list("aba")}
    assert "'names'" in result.notes[0]
    with pytest.raises(InputError, match="pickle"):
        read_table(tmp_path / "objects.npz")


def test_find_column():
    frame = pd.DataFrame(columns=["Body Mass", "age", "AGE"])
    assert [find_column(frame, name) for name in ("body_mass", "AGE")] == ["Body Mass", "AGE"]
    with pytest.raises(InputError, match="Did you mean 'Body Mass'"):
        find_column(frame, "body mas")
    with pytest.raises(InputError, match="several columns"):
        find_column(frame, "Age")


@pytest.mark.parametrize("name", ["penguins.csv", "concrete.csv", "cifar10n-labels.csv.gz"])
def test_real_tables_agree_with_pandas(real_data, name):
    expected = pd.read_csv(real_data / name)
    pd.testing.assert_frame_equal(read_table(real_data / name).frame, expected, check_dtype=False)
