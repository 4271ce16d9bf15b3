"""No table fools a red line. The results in tables.json are model-labelled."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from parley.cli import main
from parley.files import load_options, load_spec, parse_options
from parley.protocol.errors import InputError
from parley.protocol.local import decide_spec

CASES = json.loads(Path(__file__).with_name("tables.json").read_text(encoding="utf-8"))
MENU = "dish,price,weight\nBrownie,5,80\nSorbet,4,120\n"


def parse(text, **how):
    return parse_options(text.encode(), "pasted", **how)


def column(cells, name="x"):
    read = parse(f"name,{name},n\n" + "".join(f'o{n},"{c}",1\n' for n, c in enumerate(cells)))
    return [option[name] for option in read.options], read.notes


def places(notes, kind):
    return [note.place for note in notes.remarks if note.kind == kind]


@pytest.fixture
def winner(save):
    def winner(table, parties):
        spec = save(json.dumps({"parties": parties}), "spec.json")
        decision = decide_spec(load_spec(spec, save(table), warn=str)).decision
        return decision and next(iter(decision.values()))

    return winner


def wants(attr, op, value):
    return [{"owner": "Ana", "hard": [{"attr": attr, "op": op, "value": value}]}]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_small_forms_of_real_files(winner, case):
    try:
        assert winner(case["csv"], case["parties"]) == case["expect"].get("winner")
    except InputError as error:
        if not (case["expect"].get("or_refusal") and re.search(r"cell [A-Z]\d", str(error))):
            raise


@pytest.mark.parametrize(
    ("text", "place", "could_be"),
    [
        (MENU.replace("Sorbet", "Frozen,,\nSorbet"), "A3", "a heading"),
        (MENU.replace("Sorbet", "Frozen\nSorbet"), "A3", "a heading"),
        (MENU.replace("Sorbet", "Ices,Ices,Ices\nSorbet"), "A3", "a heading"),
        (MENU.replace("Sorbet", ",Ices,\nSorbet"), "B3", "a heading"),
        ("dish,chef,city\nMAINS,,\nStew,Ana,Oslo\nPie,Ben,Bern\n", "A2", "a heading"),
        ("dish,nuts,milk\nStarters,,\nPie,X,\nTea,,X\n", "A2", "a heading"),
        ("dish,nuts\nPie,X\nDRINKS,\nTea,\n", "A3", "a heading"),
        ("dish,price\nStew,5\n\nSweets,\nPie,4\n", "A4", "a heading"),
        (MENU.replace("Brownie", "Gericht,Preis,Gewicht\nBrownie"), "A2", "a second header"),
        (MENU.replace("Brownie", ",EUR,g\nBrownie"), "B2", "a second header"),
        (MENU + "Drink,Cost,Volume\nTea,2,200\n", "A4", "a second header"),
        ("dish,nuts\nPie,X\nDISH,Soy\nTofu,X\n", "A3", "a second header"),
        ("Menu,Has,Has too\nDish,Nuts,Milk\nPie,X,X\nRice,-,-\n", "A2", "a second header"),
        ("Menu,Unnamed: 1,Unnamed: 2\nDish,Chef,City\nPie,Ana,Oslo\n", "A2", "a second header"),
        ("dish\nStew\nDISH\nTea\n", "A3", "a second header"),
        ("dish,price\nStew,5\nSoup,4\nDrink,Price\nTea,2\n", "A4", "a second header"),
        ("dish,has,chef\nStew,milk,Ana\nDrink,Has,Chef\nTea,soy,Cy\n", "A3", "a second header"),
        ("dish,has,chef\nStew,milk,Ana\n\nCode,Meaning\nV,vegan\n", "A4", "part of another"),
        ("dish,price\nStew,5\n\nCode,Meaning\nV,vegan\n", "A4", "part of another table"),
        ("id,make,kind,miles\nV1,Alpha,Van,400\n,Beta,Van,\n", "B3", "part of another table"),
        (MENU + "\nV,vegan,\nN,nuts,\n", "A5", "part of another table"),
        ("plan,Basic,Pro\nSeats,5,50\nSupport,mail,phone\n", "A3", "a sec"),
    ],
)
def test_a_row_that_may_be_no_option_is_refused(refusal, text, place, could_be):
    message = refusal(text)
    assert f"cell {place}" in message
    assert f"could be an option or {could_be}" in message


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("dish,price\nStew,5\nPie,\n", "row 3"),
        ("dish,nuts,milk\nPie,X,X\nRice,,\nCake,X,\n", "row 3"),
        ("city,venue,cost\nOslo,hall,5\n,den,6\n", "row 3"),
        (MENU + "\nShipping,3,0\nTax,1,0\n", "row 5"),
        (MENU + "Tart,3,90\nInsgesamt,12,290\n", "row 5"),
        (MENU + "Tart,sold out,sold out\n", "row 4"),
        (MENU.replace("dish", "dish[text]") + "Fruit,,\n", "row 4"),
    ],
)
def test_a_row_that_is_only_unusual_is_kept_and_pointed_out(text, place):
    read = parse(text)
    assert len(read.options) == len(text.split("\n", 1)[1].replace("\n\n", "\n").splitlines())
    assert places(read.notes, "odd_row") == [place]


@pytest.mark.parametrize(
    "text",
    [
        "dish,vegan,halal\nPie,vegan,halal\nTea,vegan,halal\nStew,no,no\n",
        "dish,nuts\nPie,nuts\nTea,none\nRice,none\nTart,almonds\n",
        "dish,spicy\nPie,1\nTea,0\nRice,0\nTart,1\n",
        "size,cost\n1,10\n2,20\n3,30\n6,60\n",
    ],
)
def test_a_name_or_a_sum_that_recurs_by_chance_is_no_fault(text):
    read = parse(text)
    assert len(read.options) == text.count("\n") - 1
    assert "spicy" not in text or not read.notes.remarks


def test_every_row_that_is_left_out_is_listed():
    read = parse("Menu\n" + MENU.replace("Sorbet", "Ices:,,\nSorbet") + "Total,9,200\n† Net,,\n")
    assert list(read.options) == list(parse(MENU).options)
    assert sorted(places(read.notes, "left_out")) == ["row 1", "row 4", "row 6", "row 7"]
    assert read.notes.warnings() == []


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["4 GiB", "16GiB", "0", "n/a"], [4, 16, 0, None], "GiB"),
        (["1 day", "14 days"], [1, 14], "days"),
        (["1 business day", "3 business days"], [1, 3], "business days"),
        (["12,5 m²", "1.200 m²"], [12.5, 1200], "m²"),
        (["-18 °C", "4 °C"], [-18, 4], "°C"),
        (["€5/month", "7 €/month"], [5, 7], "€ /month"),
        (["$0.05 per hour", "$1 per hour*"], [0.05, 1], "$ per hour"),
        (["4.5% APR", "5% APR"], [0.045, 0.05], "% APR"),
        (["$50k", "$1.2M", "$900"], [50_000, 1_200_000, 900], "$"),
        (["5 m", "7 m"], [5, 7], "m"),
    ],
)
def test_one_unit_throughout_gives_numbers(cells, values, unit):
    found, notes = column(cells)
    assert (found, notes.units) == (values, {"x": unit})


@pytest.mark.parametrize(
    "cells",
    [
        ["50k", "70k"],
        ["2 million", "3 million"],
        ["1st", "21st"],
        ["16 Mar", "17 Mar"],
        ["3-star", "4-star"],
        ["12 Main Street", "14 Main Street"],
        ["5-7 days", "8-9 days"],
        ["1.", "2."],
    ],
)
def test_words_that_are_no_unit_stay_text(cells):
    assert column(cells)[0] == cells


@pytest.mark.parametrize(
    "cells",
    [["512 MiB", "256 MiB", "4 GiB"], ["5 Mb", "5 MB"], ["5 ms", "5 m"], ["15%", "15"]],
)
def test_mixed_units_are_never_compared_as_numbers(winner, cells):
    found, notes = column(cells)
    assert (found, notes.units) == (cells, {})
    assert places(notes, "mixed_units") == [f"cell B{len(cells) + 1}"]
    table = "name,x\n" + "".join(f"o,{cell}\n" for cell in cells)
    with pytest.raises(InputError, match=r"compares a number with cell B\d"):
        winner(table, wants("x", ">=", 1))
    assert winner(table, wants("x", "==", cells[0])) == "o"


@pytest.mark.parametrize("odd", ["about 600", "call us", "#DIV/0!", "5-7", "1e999", "7 each"])
@pytest.mark.parametrize(("op", "value"), [("<", 9), (">", 9), ("!=", 9), ("not_in", [9])])
def test_an_odd_cell_stays_text_and_crosses_any_red_line(winner, odd, op, value):
    found, notes = column([odd, 9, 9])
    assert (found, places(notes, "odd_cell")) == ([odd, 9, 9], ["cell B2"])
    assert winner(f"name,x\na,{odd}\nb,9\nc,9\n", wants("x", op, value)) is None


def test_a_bare_number_among_units_and_a_word_among_dates_are_odd(winner):
    assert column(["4 GiB", "8 GiB", "512"])[0] == [4, 8, "512"]
    assert winner("a,x\np,4 GiB\nq,8 GiB\nr,512\n", wants("x", ">", 8)) is None
    assert column(["16/03/2027", "on request"])[0] == ["2027-03-16", "on request"]


def test_python_warns_a_few_times_however_many_cells_are_odd(save):
    with pytest.warns(UserWarning, match="'ask' is not like '5' in cell C2") as caught:
        read = load_options(save("a,b,x\n" + "p,1,5\nq,1,ask\n" * 50))
    assert len(caught) == 3
    assert "likewise 47 more, from cell C9" in str(caught[-1].message)
    assert len(read.notes.remarks) == 50


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("version", ["3.11", "3.12"]),
        ("OS release", ["22.10", "24.04"]),
        ("python", ["3.9", "3.10"]),
        ("kernel", ["5.4", "5.15", "6.1.2"]),
    ],
)
def test_a_version_stays_what_it_is(name, cells):
    assert column(cells, name)[0] == cells


def test_versions_are_compared_as_text(winner):
    table = "image,version\nold,3.9\nnew,3.10\n"
    assert winner(table, wants("version", ">=", "3.10")) == "new"
    with pytest.raises(InputError, match=r"cell B3 .* must put versions in quotes"):
        winner(table, [{"owner": "Ana", "hard": [{"any": wants("Version", "<", 4)[0]["hard"]}]}])


def test_a_long_column_is_typed_like_a_short_one():
    assert column([*(f"w {n}" for n in range(600)), *range(200)])[0][-2:] == [198, 199]
    assert column([*(f"w {n}" for n in range(600)), 7])[0][-1] == "7"


def test_decimals_are_no_versions():
    assert column(["3.9", "3.10"], "unit price")[0] == [3.9, 3.1]
    assert column(["3.90", "3.10"])[0] == [3.9, 3.1]
    assert column(["1.000.000", "2.500"])[0] == [1_000_000, 2500]


def test_an_end_past_midnight_is_not_early(winner):
    table = "bar,opens,closes\nLate,8 pm,1:30 am\nMid,18:00,0:00\nEarly,9:00,17:00\n"
    assert [o["closes"] for o in parse(table).options] == ["01:30 next day", "24:00", "17:00"]
    assert winner(table, wants("closes", "<=", "20:00")) == "Early"
    assert winner(table, wants("closes", ">", "24:00")) == "Late"
    assert winner(table, wants("closes", "==", "24:00")) == "Mid"
    for window, fits in (("19:00-02:00", "Late"), ("18:00-24:00", "Mid"), ("19:00-01:00", None)):
        span = {"attr": "opens", "until": "closes", "op": "within", "value": [window]}
        assert winner(table, [{"owner": "Ana", "hard": [span]}]) == fits
    assert column(["31.12.2027 24:00"])[0] == ["2028-01-01T00:00"]


def test_an_encoding_is_named_and_never_guessed(read, refusal):
    text = "café;cost\nMalmö;5 €\n"
    assert "--encoding windows-1252" in refusal(text.encode("cp1252"))
    for saved in ("cp1252", "utf-8-sig", "utf-16"):
        assert read(text.encode(saved), encoding="windows-1252") == [{"café": "Malmö", "cost": 5}]
    assert "line 2: this is not cp1252 text" in refusal(b"a\n\x81", encoding="cp1252")
    for unknown in ("klingon", "zip", "\0"):
        assert "unknown encoding" in refusal(text, encoding=unknown)


def test_options_as_columns(read, refusal):
    poll = "Team lunch\n\n,16/03/2027,17/03/2027\nAna,yes,no\nPrices:\ncost,$5,ask\n* net\n"
    assert "--transpose" in refusal(poll)
    turned = parse(poll, transpose=True)
    assert list(turned.options) == [
        {"option": "2027-03-16", "Ana": True, "cost": 5},
        {"option": "2027-03-17", "Ana": False, "cost": "ask"},
    ]
    assert places(turned.notes, "odd_cell") == ["cell C6"]
    assert read(",Mon\n,9 am\nAna,OK\n", transpose=True) == [
        {"option": "Mon", "option 2": "09:00", "Ana": "OK"}
    ]
    assert "cell A3: the column 'a' is repeated" in refusal("n,p\na,1\na,2\n", transpose=True)
    assert "row 2: 4 cells" in refusal("n,p,q\na,1,250,3\n", transpose=True)
    assert "is for tables" in refusal('[{"a": 1}]', "o.json", transpose=True)


@pytest.mark.parametrize(
    ("text", "blamed"),
    [
        ("dish,price\nPie,5,X\nTea,6,X\n", "cell C1: this column has no name"),
        (",price,size\n\nPie,5,1\nTea,6,2\n", "cell A1: this column has no name"),
        ("a;b\nx;2.5\ny;3,5\nz;4,5\n", "cell B2 (column 'b'): '2.5'"),
        ('a,b\n"two\nlines",yes\ny,maybe\n', "cell B3"),
    ],
)
def test_a_refusal_blames_the_right_cell(refusal, text, blamed):
    assert blamed in refusal(text)


@pytest.mark.parametrize(
    "command",
    [
        "propose t.csv --dry-run",
        "explain sheet.json t.csv",
        "decide spec.json --options t.csv",
        "init trial --spec spec.json --options t.csv",
    ],
)
def test_each_command_reads_the_same_way_and_warns(save, monkeypatch, tmp_path, command):
    monkeypatch.chdir(tmp_path)
    save("Servers\n;Å;B;C\nram;4 GiB;8 GiB;ask\n".encode("cp1252"), "t.csv")
    parties = [*wants("ram", ">=", 8), {"owner": "Ben"}]
    save(json.dumps({"parties": parties}), "spec.json")
    save(json.dumps(parties[0]), "sheet.json")
    ran = CliRunner().invoke(main, f"{command} --encoding windows-1252 --transpose")
    assert ran.exit_code == 0, ran.output
    assert "t.csv: cell D3 (column 'ram'): 'ask' is not like '4 GiB' in cell B3" in ran.stderr
    if "--dry-run" in command:
        assert "Unit of ram: GiB\nLeft out row 1: 'Servers'" in ran.stdout
