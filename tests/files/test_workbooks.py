from datetime import date, datetime, time, timedelta
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook

from parley.files import load_options, load_spec
from parley.files.limits import MAX_ROWS
from parley.files.tables import package
from parley.protocol.errors import InputError, LimitError

NAME = "book.xlsx"
ROWS = [["venue", "cost"], ["hall", 900], ["garden", 600]]
OPTIONS = [{"venue": "hall", "cost": 900}, {"venue": "garden", "cost": 600}]
SHEET = "xl/worksheets/sheet1.xml"


def workbook(rows=ROWS, edit=None, **other_sheets):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for name, other in other_sheets.items():
        sheet = book.create_sheet(name)
        for row in other:
            sheet.append(row)
    if edit:
        edit(book.active)
    book.save(saved := BytesIO())
    return saved.getvalue()


def rewritten(data, old, new, part=SHEET, extra=None):
    with ZipFile(BytesIO(data)) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    assert old in parts[part]
    parts[part] = parts[part].replace(old, new)
    with ZipFile(saved := BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as target:
        for name, xml in (parts | (extra or {})).items():
            target.writestr(name, xml)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([900, 1.25, 0.1 + 0.2, "1,250.5", None], [900, 1.25, 0.3, 1250.5, None]),
        ([True, False, "Yes"], [True, False, True]),
        (["007", 120], ["007", "120"]),
        ([date(2027, 3, 4), "2027-04-03"], ["2027-03-04", "2027-04-03"]),
        (
            [datetime(2027, 3, 4), datetime(2027, 3, 4, 9, 30)],
            ["2027-03-04T00:00", "2027-03-04T09:30"],
        ),
        ([time(9, 30), timedelta(hours=2)], ["09:30", "02:00"]),
    ],
)
def test_values(read, cells, values):
    options = read(workbook([["name", "x"], *(["o", cell] for cell in cells)]), NAME)
    assert repr([option["x"] for option in options]) == repr(values)


def test_formats_that_change_the_meaning_are_followed(read):
    def edit(sheet):
        sheet["A2"].number_format, sheet["B2"].number_format = "000", "0%"

    assert read(workbook([["code", "off"], [7, 0.15]], edit), NAME) == [
        {"code": "007", "off": 0.15}
    ]


def test_merged_cells_a_title_and_totals(read):
    def edit(sheet):
        for cells in ("B1:E1", "B4:B5", "D5:E5"):
            sheet.merge_cells(cells)

    rows = [["Quotes"], [], ["city", "venue", "low", "high"], ["Oslo", "hall", 8, 9]]
    rows += [[None, "den", 5], ["Total", None, 13, 14]]
    assert read(workbook([[None, *row] for row in rows], edit), NAME) == [
        {"city": "Oslo", "venue": "hall", "low": 8, "high": 9},
        {"city": "Oslo", "venue": "den", "low": 5, "high": 5},
    ]


def test_a_formula_gives_its_saved_result_or_a_refusal(read, refusal):
    data = workbook([*ROWS[:2], ["garden", "=B2-300"]])
    assert "cell B3: the formula has no saved result" in refusal(data, NAME)
    assert read(rewritten(data, b"</f><v />", b"</f><v>600</v>"), NAME) == OPTIONS


def test_an_error_names_its_worksheet_and_cell(refusal):
    message = refusal(workbook([[], *ROWS, ["#DIV/0!", 5]]), NAME)
    assert "worksheet 'Sheet': cell A5 (column 'venue'): '#DIV/0!'" in message


@pytest.mark.parametrize(("kind", "key", "cell"), [("column", "B", "B1"), ("row", 3, "A3")])
def test_hidden_cells_are_neither_sent_nor_dropped(refusal, kind, key, cell):
    def edit(sheet):
        getattr(sheet, f"{kind}_dimensions")[key].hidden = True

    assert f"cell {cell} is hidden" in refusal(workbook(edit=edit), NAME)


def test_the_choice_of_worksheet(read, refusal, save):
    other = [["a", "b"], [1, 2]]
    assert read(workbook(Empty=[], Notes=other), NAME) == OPTIONS
    assert read(workbook(other, OPTIONS=ROWS), NAME) == OPTIONS
    hide = lambda sheet: setattr(sheet, "sheet_state", "hidden")  # noqa: E731
    assert read(workbook(other, hide, Shown=ROWS), NAME) == OPTIONS

    both = workbook(other, May=ROWS)
    assert "any of the worksheets 'Sheet', 'May'" in refusal(both, NAME)
    assert list(load_options(f"{save(both, NAME)}#may").options) == OPTIONS
    with pytest.raises(InputError, match="no visible worksheet is named 'June'"):
        load_options(f"{save(both, NAME)}#June")


def test_other_files_are_refused_by_kind(refusal, save):
    data = workbook()
    assert "damaged" in refusal(data[:-200], NAME)
    assert "damaged" in refusal(rewritten(data, b"</sheetData>", b""), NAME)
    assert "damaged" in refusal(rewritten(data, b"<worksheet", b"<!DOCTYPE x><worksheet"), NAME)
    assert "password-protected" in refusal(b"\xd0\xcf\x11\xe0" + bytes(100), NAME)
    with ZipFile(other := BytesIO(), "w") as archive:
        archive.writestr("content.xml", "<x/>")
    assert "save it as .xlsx or CSV" in refusal(other.getvalue(), "book.ods")
    with pytest.raises(InputError, match="a table can hold only options"):
        load_spec(save(data, NAME))


@pytest.mark.parametrize("corner", ["XFD1048576", "Z1000000", "XFD1"])
def test_a_far_cell_is_refused_before_the_rectangle_is_allocated(refusal, corner):
    data = rewritten(workbook(), b'r="B3"', f"r = '{corner}'".encode())
    assert f"cell {corner} takes the table past" in refusal(data, NAME, kind=LimitError)


def test_a_far_cell_that_is_only_formatted_is_ignored(read):
    far = b'<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>'
    assert read(rewritten(workbook(), b"</sheetData>", far), NAME) == OPTIONS


def test_too_many_rows(refusal):
    data = rewritten(workbook(), b"</sheetData>", b"<row></row>" * MAX_ROWS + b"</sheetData>")
    assert "250,000 options" in refusal(data, NAME, kind=LimitError)


def test_deep_nesting(refusal):
    data = rewritten(workbook(), b"</sheetData>", b"<a>" * 100 + b"</a>" * 100 + b"</sheetData>")
    assert "nesting is past" in refusal(data, NAME, kind=LimitError)


def test_a_zip_bomb(refusal, monkeypatch):
    monkeypatch.setattr(package, "MAX_UNPACKED_BYTES", 2**20)
    data = rewritten(workbook(), b"</sheetData>", b" " * 2**20 + b"</sheetData>")
    assert "unpacks past the limit of 1 MiB" in refusal(data, NAME, kind=LimitError)


def test_one_long_text_shared_by_many_cells(refusal):
    texts = {"xl/sharedStrings.xml": b"<sst><si><t>%s</t></si></sst>" % (b"x" * 2**20)}
    rows = b'<row><c t="s"><v>0</v></c></row>' * 200
    data = rewritten(workbook([]), b"<sheetData>", b"<sheetData>" + rows, extra=texts)
    assert "text is past the limit" in refusal(data, NAME, kind=LimitError)
