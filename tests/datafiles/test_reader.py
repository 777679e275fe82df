import bz2
import gzip
import io
import lzma
import random
import struct

import numpy as np
import pytest

from symgeo import SymgeoError
from symgeo.datafiles import arrays, streams
from symgeo.datafiles.batches import Request
from symgeo.datafiles.reader import DataFile, open_data

VALUES = [1.5, -2.25, 1234.5]
CLEAN = "id,site,x\n1,north,1.5\n2,south,-2.25\n3,east,1234.5\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def opened(content, variables="x", **options):
    return DataFile(
        io.BytesIO(content.encode() if isinstance(content, str) else content), Request(tuple(variables), **options)
    )


def read(content, variables="x", start=None, **options):
    with opened(content, variables, **options) as data:
        parts = [batch.values for batch in data.batches(start)]
    values = np.concatenate([np.empty((0, len(variables))), *parts])
    return values[:, 0].tolist() if len(variables) == 1 else values.tolist()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(arrays, "BLOCK_BYTES", 1000)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": " id  site      x\n  1  north   1.5\n  2  south  -2.25\n  3  east 1234.5  \n",
    "aligned with tabs": "id\t\tx\n1\t\t1.5\n22222222\t-2.25\n3\t\t1234.5\n",
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": 'id,x\n1,"1,5"\n2,"-2,25"\n3,"1234,5"\n',
    "one column of decimal commas": "Height (m)\n1,5\n-2,25\n1234,5\n",
    "bare column": "1.5\n-2.25\n1234.5",
    "savetxt": "# t x\n0 1.5e+00\n2 -2.25e+00\n4 1.2345e+03\n",
    "pandas series": ",0\n0,1.5\n1,-2.25\n2,1234.5\n",
    "R table": '"x" "z"\n"1" 1.5 7\n"2" -2.25 8\n"3" 1234.5 9\n',
    "other name": "date,Wind speed\n2024-01-01,1.5\n2024-01-02,-2.25\n2024-01-03,1234.5\n",
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n2", "\n\n  \n2") + ",,\n\n",
    "title": "Survey, 2024\nExported: 3 rows\n\n" + CLEAN,
    "padded title": 'Report,\n"",""\ntown,count\n,-\na,1.5\nb,-2.25\nc,1234.5\n',
    "units": CLEAN.replace("x\n", "x\n-,,kg\n", 1),
    "excel hint": "sep=;\n" + SEMICOLONS,
    "comments": "# made by a script\n" + CLEAN.replace("\n2", "\n# 5 more\n2"),
    "hash labels": "tag,x\n#1,1.5\n#2,-2.25\n#3,1234.5\n",
    "letter case": CLEAN.replace("x", " X "),
    "all quoted": "".join(",".join(f'"{c}"' for c in line.split(",")) + "\n" for line in CLEAN.splitlines()),
    "awkward text": CLEAN.replace("north", '"a, ""b""\nc"').replace("south", '5" pipe').replace("east", '"open'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "odd minus": CLEAN.replace("-", "−").replace("1.5", "１．５"),
    "accountant": CLEAN.replace("-2.25", "(2.25)"),
    "fortran": CLEAN.replace("1234.5", "+.12345D4"),
    **{
        code: CLEAN.replace("north", "é").encode(code)
        for code in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
    },
    **{module.__name__: module.compress(CLEAN.encode()) for module in (gzip, bz2, lzma)},
    "npy": npy(VALUES),
    "npy row": npy([VALUES]),
    "npy gzip": gzip.compress(npy(np.array(VALUES, ">f4"))),
    "npy fields": npy(np.array([(7, value) for value in VALUES], [("id", int), ("X", float)])),
}


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them(name):
    assert read(SAME[name]) == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("id,x\n", "no rows"),
        (CLEAN.replace("-2.25", ""), "Line 3 has no value in column 'x'"),
        (CLEAN.replace("1.5", "n/a"), "Line 2 has no value"),
        ("NA\n1.5\n2.5\n", "Line 1 has no value"),
        ("1.2.3\n1.5\n2.5\n", "Line 1 .* not a number"),
        ('x\n1.5\n""\n2.5\n', "Line 3 has no value"),
        ("x\n1.5\n#DIV/0!\n2.5\n", "Line 3 has no value"),
        ("x\noops\n1.5\n2.5\n", "Line 2 .* not a number"),
        ("x\n1.5\n10²\n1_0\n", "Line 3 .* not a number"),
        (CLEAN.replace("north", '"a\nb"').replace("-2.25", "12%"), "Line 4 has '12%'"),
        (CLEAN.replace("south", "south,7"), "Line 3 has 4 fields"),
        (CLEAN + "4,west", "Line 5 has 2 fields"),
        (CLEAN + "Total,,1000\n", "Line 5 looks like a summary"),
        (CLEAN + CLEAN, "Line 5 has 'x'"),
        (CLEAN.replace(".", ","), "3 names, but the rows have 4 fields"),
        (SEMICOLONS.replace("-2,25", "-2.25"), "Line 3 .* decimal mark"),
        ("id;x\n1;1.234\n2;5.678\n", "Line 2 .* --decimal"),
        ('x\n"1,234"\n"5,678"\n', "Line 2 .* --decimal"),
        ("n\n977\n1.045\n", "Line 3 .* --decimal"),
        ("1,5\n2,25\n", "--decimal"),
        ("a,b\n1.5,2.5\n", "'a', 'b'. Give --column"),
        ("id,site\n1,a\n2,b\n", "--column"),
        ("x,x\n1,2\n", "Several columns"),
        ("0\n" + "1.5\n" * 9, "pandas"),
        ('{"x": [1, 2]}', "JSON"),
        (b"PK\x03\x04rest", "damaged"),
        (bytes(range(256)), "binary"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (CLEAN.encode("utf-16")[:-1], "damaged"),
        (b"1" * (5 << 20), "longer than"),
        (npy(np.array([1, "a"], object)), "pickled"),
        (npy([1j]), "complex"),
        (npy(np.ones((2, 2, 2))), "shape"),
        (npy(VALUES)[:-1], "cut short"),
        (npy(VALUES) * 2, "More data follow"),
        (npy(VALUES)[:30], "damaged"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_what_cannot_be_read_is_named(content, message):
    with pytest.raises(SymgeoError, match=message):
        read(content)


def test_options_settle_what_is_ambiguous():
    assert read("id;x\n1;1.234\n", decimal=".") == [1.234]
    assert read("id;x\n1;1.234\n", decimal=",") == [1234]
    assert read("1,5\n2,25\n", decimal=",") == [1.5, 2.25]
    assert read("1,5\n2,25\n", columns=("2",)) == [5, 25]
    assert read("0\n" + "1.5\n" * 9, skip_lines=1) == [1.5] * 9
    assert read("a:b\n1:2\n", delimiter=":", columns=("B",)) == [2]


def test_several_variables():
    assert read("y,x\n1,2\n3,5\n", "xy") == read("2 1\n5 3\n", "xy") == [[2, 1], [5, 3]]
    table = np.arange(900.0).reshape(300, 3)
    for array in (table, np.asfortranarray(table)):
        assert read(npy(array), "xy", columns=("3", "1")) == table[:, [2, 0]].tolist()
    with pytest.raises(SymgeoError, match="--column"):
        read("y,z\n1.5,2\n3.5,5\n", "xy")


def test_every_line_is_accounted_for():
    data = opened("Title\n\nx\n1.5\n\nbad\n# note\n2.5\n", skip_invalid=True)
    (batch,) = data.batches()
    np.testing.assert_equal(batch.values[:, 0], [1.5, np.nan, 2.5])
    assert batch.places.tolist() == [4, 6, 8]
    for note in ("1 line of titles", "blank lines ignored: 1", "comment lines ignored: 1", "line 6 has 'bad'"):
        assert any(note in line for line in data.notes)


def test_numbers_are_rounded_exactly_as_python_does():
    rng = random.Random(0)
    floats = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(3000)] + [rng.gauss(0, 9) for _ in range(3000)]
    cells = [form % value for value in floats for form in ("%r", "%.18e", "%.3E", "%.25g")]
    cells += [
        f"{rng.randrange(10 ** rng.randrange(1, 23))}.{rng.randrange(10**9):0{rng.randrange(30)}}" for _ in range(6000)
    ]
    cells += [
        "9007199254740993",
        "4503599627370496.5",
        "4503599627370497.5",
        "1e23",
        "-0",
        "5.",
        ".5",
        "1e400",
        "1e-400",
    ]
    assert list(map(repr, read("\n".join(["x", "0.5", *cells]))[1:])) == [repr(float(cell)) for cell in cells]


@pytest.mark.parametrize("label", ["a", '"two\nlines, here"', '5" pipe'])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_blocks_may_end_anywhere(small_blocks, label, encoding):
    text = "site;x\n" + "".join(f"{label};{i}{',5' * (i > 900)}\n" for i in range(1500))
    content = text.replace("\n", "\r\n").encode(encoding)
    expected, batches = [i + 0.5 * (i > 900) for i in range(1500)], list(opened(content).batches())
    assert len(batches) > 5
    assert read(content) == expected
    assert batches[-1].places[-1] == text.count("\n") - label.count("\n")
    assert read(content, start=batches[2].end) == expected[batches[2].end.rows :]


@pytest.mark.parametrize("save", [npy, lambda values: "\n".join(map(str, values))])
def test_reading_resumes_in_the_same_data_only(small_blocks, save):
    values = np.arange(0.5, 3000)
    *_, last = opened(save(values[:2000])).batches()
    assert read(save(values), start=last.end) == values[2000:].tolist()
    assert read(save(values[:2000]), start=last.end) == []
    for other in (values + 1, values[:1000]):
        with pytest.raises(SymgeoError, match="checkpoint"):
            read(save(other), start=last.end)


def test_a_missing_file(tmp_path):
    for path in (tmp_path / "none.csv", tmp_path):
        with pytest.raises(SymgeoError, match="Cannot open"), open_data(str(path), Request(("x",))):
            pass


PIECES = [b",", b";", b'"', b"\n", b"\r", b"\t", b" ", b".", b"-", b"e", b"#", b"x", b"0", b"17", b"\0", b"\xff", b"()"]


def mutated(rng):
    sample = rng.choice(list(SAME.values()))
    content = bytearray(sample.encode() if isinstance(sample, str) else sample)
    for _ in range(rng.randrange(1, 8)):
        place = rng.randrange(len(content) + 1)
        content[place : place + rng.choice([0, 0, 1, 1, 5, 200])] = rng.choice([*PIECES, b"", rng.randbytes(1)])
    return bytes(content)


def outcome(content, **options):
    try:
        return repr(read(content, **options))
    except SymgeoError as error:
        return str(error)


def test_fuzz_gives_a_result_or_a_refusal_and_the_fast_path_changes_neither(monkeypatch):
    rng = random.Random(1)
    choices = [
        {},
        {"skip_invalid": True},
        {"columns": ("1",)},
        {"variables": "xy", "skip_invalid": True},
        {"decimal": ","},
    ]
    cases = [(mutated(rng), rng.choice(choices)) for _ in range(500)]
    fast = [outcome(content, **options) for content, options in cases]
    assert 50 < sum(result.startswith("[") for result in fast) < 450
    monkeypatch.setattr("symgeo.datafiles.text.plain_rows", lambda *_: None)
    for (content, options), result in zip(cases, fast, strict=True):
        assert outcome(content, **options) == result, content
