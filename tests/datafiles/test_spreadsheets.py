"""Tables as spreadsheets and pandas leave them: totals, footers, units, odd headings and other containers."""

import io
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from symgeo import SymgeoError
from symgeo.datafiles import parquet, streams
from tests.datafiles.test_reader import npy, opened, read

VALUES = np.random.default_rng(0).normal(50, 10, 40).round(2)
COUNTS = np.random.default_rng(0).integers(1_001, 9_999, 40)
ROWS = [f"n{i},{x}" for i, x in enumerate(VALUES)]
PEOPLE = [f"{row},{count}" for row, count in zip(ROWS, COUNTS, strict=True)]
FRAME = pd.DataFrame({"x": VALUES})
TOTAL = f"{VALUES.sum():.2f}"


def lines(*parts):
    return "".join(f"{line}\n" for part in parts for line in ([part] if isinstance(part, str) else part))


def grouped(label, size=10):
    groups = [[*ROWS[i : i + size], f"{label},{VALUES[i : i + size].sum():.2f}"] for i in range(0, 40, size)]
    return lines("name,x", *groups, f"{label},{TOTAL}")


def headed(values, size, side):
    """Groups, each with its sum above or below it under an ordinary label."""
    groups = [[*values[i : i + size], values[i : i + size].sum().round(2)] for i in range(0, len(values), size)]
    return lines("name,x", (f"n,{x}" for group in groups for x in group[::side]))


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"__MACOSX/._data": "", **members}.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def labelled(**last):
    return pd.DataFrame({"name": [*"a" * 40, *last], "x": [*VALUES, *last.values()]}).to_parquet()


SAME = {
    **{f"total labelled {label!r}": lines("name,x", ROWS, f"{label},{TOTAL}") for label in ("Total", "All", "EU", "")},
    **{f"subtotals labelled {label!r}": grouped(label) for label in ("Subtotal", "East Total", "")},
    "subtotals of single rows": grouped("Total", 1),
    "total of one column": lines("x", map(str, VALUES), TOTAL),
    "total of unrounded values": lines("name,x", ROWS, f"Total,{VALUES.sum() + 0.03:.2f}"),
    "total and mean": lines("name,x", ROWS, "", f"Sum,{TOTAL}", f"Mean,{VALUES.mean():.2f}"),
    "labelled total on top": lines("name,x", f"Total,{TOTAL}", ROWS),
    "mean and deviation": lines("name,x", ROWS, "Mean,49.4", "SD,7.9", "N,40"),
    "rounded total": lines("name,x", ROWS, f"EU,{VALUES.sum():.0f}"),
    "codes beside values": lines("code,height", (f"CAD{7 * i},{x}" for i, x in enumerate(VALUES))),
    "counts by day": lines("day,count", (f"{i + 1},{x}" for i, x in enumerate(VALUES))),
    "extremes": lines("name,x", ROWS, "", "Min,26.75", "Max,64.93"),
    "a last row called Max": lines("name,x", ROWS[:-1], f"Max,{VALUES[-1]}"),
    "numbered notes": lines("name,x", ROWS, "Notes", "1. Provisional"),
    "currency codes": lines("name,x", (f"a,CHF {x}" for x in VALUES)),
    "filtered frame": pd.DataFrame({"height": VALUES}, index=COUNTS).to_csv(),
    "unquoted table of R": lines("x y", (f"{i + 1} {x} 0.5" for i, x in enumerate(VALUES))),
    "margins of pandas": lines("name,x", ROWS, f"All,{VALUES.mean()}"),
    "source": lines("name,x", ROWS, "", "Source: Eurostat", "Retrieved in May"),
    "source with a year": lines("name,x", ROWS, "Source: Eurostat, 2023"),
    "padded notes": lines("name,x", ROWS, f"Total,{TOTAL}", ",", "Provisional,", "* estimated figures,"),
    "count of rows": lines("x", map(str, VALUES), "(40 rows)"),
    "titles with colons": lines("name,x", (f"Part {i}: Return,{x}" for i, x in enumerate(VALUES))),
    "year as heading": lines("country,2023", ROWS),
    "ditto marks": lines("item,x", (f"{'pipe' if i % 4 == 0 else chr(34)},{x}" for i, x in enumerate(VALUES))),
    "ditto marks last": lines("x,item", (f"{x},{'pipe' if i % 4 == 0 else chr(34)}" for i, x in enumerate(VALUES))),
    "dollars": lines("name,x", (f"a,${x}" for x in VALUES)),
    "euros": lines("name;x", (f"a;{x} €".replace(".", ",") for x in VALUES)).encode("cp1252"),
    "zip": zipped(data=lines("name,x", ROWS)),
    "xlsx": workbook(data=[["Survey"], [], ["name", "x"], *(["a\nb", x] for x in VALUES), ["Total", VALUES.sum()]]),
    "parquet": pd.DataFrame({"name": "a", "height": VALUES}, index=COUNTS).to_parquet(),
    "parquet with margins": pd.DataFrame({"name": [*"a" * 40, "All"], "x": [*VALUES, VALUES.mean()]}).to_parquet(),
    "an array with its sum": npy(np.r_[VALUES, VALUES.sum()]),
    "a total of another column": lines("name,x,people", PEOPLE, f"Total,,{COUNTS.sum()}"),
    "names in angle brackets": lines("<TICKER>,<CLOSE>", ROWS),
    "a row labelled X": lines("chromosome,length", ROWS[:-1], f"X,{VALUES[-1]}"),
    "the description of pandas": pd.concat([FRAME, FRAME.describe()]).to_csv(),
    "notes below a rule": lines("name,x", ROWS, "__________", "Stand: 01.02.2024"),
    "decimals in Parquet": pd.DataFrame({"x": [Decimal(str(x)) for x in VALUES]}).to_parquet(),
    "aligned columns": lines("  name    x", (f"  a \t {x:8.2f} " for x in VALUES)),
}


@pytest.mark.parametrize("name", SAME)
def test_a_table_gives_the_values_of_the_clean_one(name):
    assert read(SAME[name]) == VALUES.tolist()


AMBIGUOUS = {
    "stray quotation marks": (lines("name,x", ROWS[:5], '"a,1.5', ROWS[5:], 'b",2.5'), "line 7 joins 37 lines"),
    "pandas' header above integers": (lines("0", map(str, COUNTS)), "pandas"),
    "a year among like values": (lines("country,2023", (f"a,{n}" for n in COUNTS)), "years as headings"),
    "points between thousands": (lines("x", (f"{n:_}".replace("_", ".") for n in COUNTS)), "--decimal"),
    "points between thousands, after commas": (lines("name,x", "a,5.451", "b,12.030"), "--decimal"),
    "a rate beside a sum": (lines("name,x,people", PEOPLE, f"EU,51.2,{COUNTS.sum()}"), "Line 42 looks like a summary"),
    "a last row with no label": (lines("name,x", ROWS, ",51.2"), "Line 42 looks like a summary"),
    "a stamp shaped like a row": (lines("name,x", ROWS, "Generated,2024"), "Line 42 looks like a summary or a note"),
    "a row set apart": (lines("name,x", ROWS, "", "Eurostat,2024"), "Line 43 looks like a summary or a note"),
    "a short total in Parquet": (pd.DataFrame({"x": [12, 7, 9, 11, 39]}).to_parquet(), "Index 4 equals the sum"),
    "counts in Parquet": (pd.DataFrame({"x": [0, 1, 2, 3], "games": [4, 7, 9, 5]}).to_parquet(), "--weights 'games'"),
    "named counts": (lines("x,Count", "1,5", "0,3"), "--weights 'Count'"),
    "values beside counts": (lines("x,families", "0,5", "1,3", "2,9", "5,1"), "--weights 'families'"),
    "a short total": (lines("name,x", "a,12", "b,7", "c,9", "d,11", "Europe,39"), "Line 6 equals the sum"),
    "a total on top": (lines("name,x", f"World,{TOTAL}", ROWS), "Line 2 equals the sum of the rows below"),
    "a total among the rows": (lines("name,x", ROWS[:9], f"EU,{TOTAL}", ROWS[9:]), "Line 11 equals the sum"),
    "titles like statistics": (lines("name,x", ROWS, "Count Dracula,5.5", "Mean Girls,7.1"), "--no-totals"),
    "a detection limit": (lines("name,x", ROWS, "a,<0.5"), "only a bound.*--upper"),
    "a detection limit first": (lines("name,lead", "a,<0.5", ROWS), "Line 2 .* only a bound"),
    "detection limits for units": (lines("x,y", "<0.5,<LOD", "1.5,2.5", "3.5,0.5"), "Line 2 .* only a bound"),
    "a missing value first": (lines("geo,value", "AT,:", "BE,n.d.", ROWS), "Line 2 has no value"),
    "levels like statistics": (lines("level,x", ROWS, "Average,33.57", "Maximum,47.43"), "Line 42 looks like"),
    "names like statistics": (lines("name,x", ROWS, "", "Min,47.43", "Max,33.57"), "Line 43 looks like"),
    "a grade near the mean": (lines("grade,x", "a,1", "b,4", "c,2", "d,5", "Average,3"), "Line 6 equals the mean"),
    "a group's rate": (lines("name,x", ROWS[:9], "n8 Total,51.3", ROWS[9:]), "Line 11 looks like a summary"),
    "a rate in Parquet": (labelled(Total=51.3), "Index 40 looks like a summary"),
    "statistics in Parquet": (labelled(mean=VALUES.mean(), std=VALUES.std()), "Index 41 looks like a summary"),
    "subtotals on top": (headed(VALUES, 8, -1), "Line 2 equals the sum of some rows below"),
    "subtotals of small counts": (headed(COUNTS % 4 + 1, 5, 1), "Line 7 equals the sum of some rows above"),
    "extremes with no gap": (lines("name,x", ROWS, "Min,26.75", "Max,64.93"), "Line 42 looks like a summary"),
    "a year below a title": (lines("Rainfall", "2019", map(str, VALUES)), "Line 2, .* years as headings"),
    "a code as heading": (lines("site,202001", ROWS), "numbers as headings"),
    "classes by frequency": (lines("x,games", "2,9", "1,7", "3,5", "0,4", "4,1"), "--weights 'games'"),
    "classes from 0": (lines("x,games", "0,4", "1,7", "2,9", "3,5"), "--weights 'games'"),
    "classes that number the rows": (lines("goals,count", "0,4", "1,7", "2,9"), "Cannot tell which column"),
    "thousands beside decimals": (lines("lat;x", "51.5;577", "48.1;1.351"), "--decimal"),
    "a total that does not add up": (lines("name,x", ROWS[:9], "TOTAL,7", ROWS[9:]), "Line 11 looks like a summary"),
    "an unlabelled mean": (lines("name,x", ROWS, f",{VALUES.mean():.2f}"), "the mean"),
    "a rounded mean with no label": (lines("name,x", (f"a,{x / 7}" for x in VALUES), ",7.06", ",1.13"), "the mean"),
    "two currencies": (lines("x", "$1.5", "$2.5", "€3.5"), "Line 4 .* other rows have '\\$'"),
    "a lost percent sign": (lines("x", "1.5%", "2.5", "3.5%"), "Line 3 .* other rows have '%'"),
    "two files": (zipped(a="x\n1\n", b="x\n2\n"), "'a', 'b'. Name one with --sheet"),
    "two sheets": (workbook(a=[[1]], b=[[2]]), "'a', 'b'. Name one with --sheet"),
    "a cut Parquet file": (SAME["parquet"][:-20], "cut short"),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_an_ambiguous_table_is_refused_with_the_cause(name):
    content, message = AMBIGUOUS[name]
    with pytest.raises(SymgeoError, match=message):
        read(content)


def test_options_settle_each_doubt():
    assert read(AMBIGUOUS["a short total"][0], has_totals=False) == [12, 7, 9, 11, 39]
    assert read(AMBIGUOUS["named counts"][0], is_unweighted=True) == [1, 0]
    assert read(AMBIGUOUS["two sheets"][0], sheet="B") == read(AMBIGUOUS["two files"][0], sheet="b") == [2]
    years = lines("country,2022,2023", (f"a,{n + 1},{n}" for n in COUNTS))
    assert read(years, columns=("2023",)) == COUNTS.tolist()


def test_a_frequency_table_with_a_total():
    (batch,) = opened(lines("x,count", "0,5", "1,3", "2,9", "Total,17"), weights="count").batches()
    assert batch.values.tolist() == [[0, 5], [1, 3], [2, 9]]


def test_units_and_signs():
    assert read(lines("x", "12.3%", "-5 %", "0%")) == [0.123, -0.05, 0]
    assert read(lines("x", "-$1.5", "$-2", "($3.25)", "US$0", "4")) == [-1.5, -2, -3.25, 0, 4]
    assert read(lines("name,x", "a, $1.50 ", "b, $-   ")) == [1.5, 0]
    assert read(workbook(data=[["x"], [1.234], [5.678]])) == [1.234, 5.678]


def test_a_total_is_found_after_a_resumed_reading(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 100)
    first, *_ = opened(SAME["total labelled ''"]).batches()
    assert read(SAME["total labelled ''"], start=first.end) == VALUES[first.end.rows :].tolist()


def test_a_summary_is_found_across_the_border_of_two_blocks(monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 41)
    assert read(labelled(Mean=VALUES.mean(), Total=VALUES.sum())) == VALUES.tolist()


def test_a_resumed_reading_notices_a_renamed_column():
    (batch,) = opened(lines("name,height", ROWS[:9])).batches()
    with pytest.raises(SymgeoError, match="do not begin"):
        read(lines("name,weight", ROWS), start=batch.end)


def test_round_numbers_are_not_cut_for_a_coincidence():
    salaries = [20_000, 10_000, 20_000, 20_000, 70_000, 30_000, 50_000, 10_000, 40_000, 20_000]
    assert read(lines("x", map(str, salaries))) == salaries


def test_small_counts_do_not_pass_for_groups_with_subtotals():
    for values in np.random.default_rng(0).poisson(1, (20, 200)).tolist():
        assert read(lines("x", map(str, values))) == values


def test_ordinary_data_are_never_cut_and_seldom_questioned():
    rng, questioned = np.random.default_rng(0), 0
    laws = [lambda n: rng.poisson(1, n), lambda n: rng.zipf(2, n), lambda n: rng.standard_cauchy(n).round(1)]
    for trial in range(240):
        values = laws[trial % 3](rng.integers(3, 60)).tolist()
        try:
            assert read(lines("x", map(str, values))) == values
        except SymgeoError:
            questioned += 1
    assert questioned <= 2


@pytest.mark.parametrize("word", ["ALL", "Average", "Maximum", "Count"])
def test_a_category_with_the_name_of_a_summary_loses_no_row(word):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"group": rng.choice([word, "other"], 30), "x": rng.integers(0, 3, 30)})
        assert read(table.to_csv(index=False)) == read(table.to_parquet()) == table.x.tolist()
    assert read(lines("grade,x", "Poor,2", f"{word},2", "a,5", "b,1", "c,7", "d,4")) == [2, 2, 5, 1, 7, 4]


@pytest.mark.parametrize("word", ["ALL", "Average", ""])
@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_a_category_is_known_among_appended_rows(word, save):
    table = pd.DataFrame({"group": ["a", "a", word] * 5, "x": [1, 2, 3, 5, 2, 4, 1, 6, 2, 3, 2, 5, 3, 3, 3]})
    assert read(save(table, index=False)) == table.x.tolist()
    (batch,) = opened(save(table[:-1], index=False)).batches()
    assert read(save(table, index=False), start=batch.end) == [3]
