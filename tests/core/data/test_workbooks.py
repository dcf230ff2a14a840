from datetime import date, datetime
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from openpyxl import Workbook

from facebench import InputError
from facebench.datasets import read_manifest
from facebench.io import spreadsheets

CSV = """path,label,yaw,pitch,split,group,x,y,width,height,Note
a.png,7,-12.5,30,train,2024-05-01,1.125,2,30,40,dark
b.png,007,0,0.3,test,2024-05-01 10:30:00,,,,,
"""
HEADER = CSV.splitlines()[0].split(",")
ROWS = [
    ["a.png", 7.0, -12.5, 30, "train", date(2024, 5, 1), 1.125, 2, 30, 40, "dark"],
    [" b.png", "007", 0, 0.1 + 0.2, "test", datetime(2024, 5, 1, 10, 30)],
]
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def file(tmp_path):
    for name in ("a.png", "b.png"):
        (tmp_path / name).touch()
    (tmp_path / "list.csv").write_text(CSV)
    return tmp_path / "list.xlsx"


def save(file, *sheets, hidden=None):
    book = Workbook()
    book.remove(book.active)
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{index}")
        sheet.sheet_state = "hidden" if index == hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file


def rewrite(file, old, new):
    with ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[SHEET]
    parts[SHEET] = parts[SHEET].replace(old, new)
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def assert_reads_as_the_csv(file):
    read, expected = (vars(read_manifest(each)) for each in (file, file.with_suffix(".csv")))
    np.testing.assert_equal(read | {"lines": None}, expected | {"lines": None})


@pytest.mark.parametrize(
    "sheets",
    [
        [[HEADER, *ROWS]],
        [[["Our study", 2024], [], HEADER, ROWS[0], [], [None, " "], ROWS[1]]],
        [[[None, *row] for row in (HEADER, *ROWS)]],
        [[], [["Notes"]], [HEADER], [HEADER, *ROWS]],
    ],
)
def test_a_workbook_reads_as_its_csv(file, sheets):
    assert_reads_as_the_csv(save(file, *sheets))


def test_a_wrongly_stated_size_loses_no_row(file):
    rewrite(save(file, [HEADER, *ROWS]), b"A1:K3", b"A1:B2")
    assert_reads_as_the_csv(file)


def test_a_formula_gives_its_stored_value_and_is_refused_without_one(file):
    save(file, [HEADER, [*ROWS[0][:8], "=5*6", 40, "dark"], ROWS[1]])
    with pytest.raises(InputError, match="line 2: width is a formula with no stored value"):
        read_manifest(file)
    rewrite(file, b"<f>5*6</f>", b"<f>5*6</f><v>30</v>")
    assert_reads_as_the_csv(file)


def test_a_formulas_error_is_no_label(file):
    with pytest.raises(InputError, match="line 2: label is #N/A"):
        read_manifest(save(file, [["path", "label"], ["a.png", "#N/A"]]))


def test_two_sheets_of_samples_are_refused_unless_one_is_hidden(file):
    sheets = [HEADER, *ROWS], [HEADER, ROWS[0]]
    with pytest.raises(InputError, match="sheets 's0', 's1'"):
        read_manifest(save(file, *sheets))
    assert_reads_as_the_csv(save(file, *sheets, hidden=1))


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(file.read_bytes()[:900]),
        lambda file: file.write_text(CSV),
        lambda file: rewrite(file, b"</sheetData>", b"<row"),
        lambda file: ZipFile(file, "w").close(),
    ],
)
def test_a_damaged_workbook_is_named(file, damage):
    damage(save(file, [HEADER, *ROWS]))
    with pytest.raises(InputError, match=r"list\.xlsx is damaged.*save it again"):
        read_manifest(file)


@pytest.mark.parametrize("suffix", [".xls", ".ods"])
def test_other_workbooks_are_refused_with_the_way_to_save_them(file, suffix):
    with pytest.raises(InputError, match=r"save it as \.xlsx"):
        read_manifest(save(file.with_suffix(suffix), [HEADER]))


def test_a_workbook_that_expands_hugely_is_refused(file):
    rewrite(save(file, [HEADER, *ROWS]), b"</sheetData>", b" " * 20_000_000 + b"</sheetData>")
    with pytest.raises(InputError, match=r"expands from [\d,]+ to 20,0[\d,]+ bytes"):
        read_manifest(file)


@pytest.mark.parametrize(("count", "said"), [(11, "11 rows"), (300, "30[01] rows")])
def test_too_many_rows_are_refused_with_the_numbers(file, monkeypatch, count, said):
    monkeypatch.setattr(spreadsheets, "MAX_ROWS", 10)
    file.with_suffix(".csv").write_text("path\n" + "absent.png\n" * count)
    for each in (file.with_suffix(".csv"), save(file, [["path"], *[["absent.png"]] * count])):
        with pytest.raises(InputError, match=f"{said}, past the limit of 10"):
            read_manifest(each)


def test_a_sheet_keeps_the_text_of_every_named_column(file):
    for each in (file.with_suffix(".csv"), save(file, [HEADER, *ROWS])):
        assert read_manifest(each).columns["Note"].text.tolist() == ["dark", ""]
