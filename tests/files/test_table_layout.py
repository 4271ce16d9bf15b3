"""Where the table is in a file, and which rows are options."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from parley.files import load_options
from parley.protocol.errors import InputError

CLEAN = "venue,cost,city\nroof top,900.5,Oslo\ngarden,600,Malmö\ndiner,300,Bern\n"
OPTIONS = [
    {"venue": "roof top", "cost": 900.5, "city": "Oslo"},
    {"venue": "garden", "cost": 600, "city": "Malmö"},
    {"venue": "diner", "cost": 300, "city": "Bern"},
]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": SEMICOLONS,
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=;\r\n" + SEMICOLONS,
    "title": "Venues\n" + CLEAN,
    "padded title": "Venues,,\n,,\n" + CLEAN,
    "title with a comma": "Venues, spring\n" + CLEAN,
    "title with commas over semicolons": "Venues, spring, draft\n\n" + SEMICOLONS,
    "long title": "Venues\nfor the party\nby Ana\ndraft\nprivate\n" + CLEAN,
    "export details": "Exported:,2027-01-02\nBy:,Ana\n\n" + CLEAN,
    "group names": "What,Details,\n" + CLEAN,
    "comments": "# venues\n" + CLEAN.replace("garden", "# cheap ones\ngarden"),
    "empty rows": "\n\n" + CLEAN.replace("\ngarden", "\n,,\n  \ngarden") + ",,\n\n",
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "offset": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "stray spaces": CLEAN.replace(",", " , ").replace("roof ", "roof  "),
    "spaces around quotes": CLEAN.replace("garden,600", ' "garden" , "600" '),
    "non-breaking spaces": CLEAN.replace(" ", "\xa0").replace(",", "\xa0,\u200b"),
    "totals": CLEAN + "Total,1800.5,\n",
    "totals with commas": SEMICOLONS + "\nSumme:;1.800,50;\n",
    "unlabelled totals": CLEAN + ",1800.5,\n",
    "notes": CLEAN + "\nAll prices are per evening,,\nAsk Ana,,\n",
    "totals and source": CLEAN + "TOTAL,1800.5,\nSource: the web\n",
    "repeated header": CLEAN.replace("diner", "venue,cost,city\ndiner"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_options(read, name):
    assert repr(read(SAVED[name])) == repr(OPTIONS)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("name\nhall\nbig garden\n", [{"name": "hall"}, {"name": "big garden"}]),
        ("# Venues\n\nname\nhall\ngarden\n", [{"name": "hall"}, {"name": "garden"}]),
        ("name\n\nhall\n\ngarden\n", [{"name": "hall"}, {"name": "garden"}]),
        ("name\n\nhall\n", [{"name": "hall"}]),
        ("day\n\n2027-03-16\n2027-03-17\n", [{"day": "2027-03-16"}, {"day": "2027-03-17"}]),
        ("a,b\nx,\ny,2\n", [{"a": "x", "b": None}, {"a": "y", "b": 2}]),
        ("a,b,c\nx,1\n", [{"a": "x", "b": 1, "c": None}]),
        ("a,b\nx,1,\ny,2,\n", [{"a": "x", "b": 1}, {"a": "y", "b": 2}]),
        ("Title\na,b\nx,z\n", [{"a": "x", "b": "z"}]),
        ("Date:,2027-01-02\n\na,b\nx,z\n", [{"a": "x", "b": "z"}]),
        ('a,"b\nc"\nx,"1\r\nz"\n', [{"a": "x", "b c": "1\nz"}]),
        ("a[text],b\nx,1\nTotal,1\n", [{"a": "x", "b": 1}, {"a": "Total", "b": 1}]),
        ("a,b\nx,ok\nTotal,ok\n", [{"a": "x", "b": "ok"}, {"a": "Total", "b": "ok"}]),
        ("a,b\nx,1\n#2,1\n", [{"a": "x", "b": 1}, {"a": "#2", "b": 1}]),
        ("a,b[]\nx,p;q;r\n", [{"a": "x", "b": ["p", "q", "r"]}]),
        ("a;b, net\nx;1,5\n", [{"a": "x", "b, net": 1.5}]),
        ("# of rooms,b\n\n2,x\n", [{"# of rooms": 2, "b": "x"}]),
    ],
)
def test_no_option_is_lost(read, text, options):
    assert read(text) == options


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "line 3: this is not UTF-8 text"),
        (CLEAN.replace("ö", "o").encode("utf-16-le"), "not UTF-8 text"),
        ("", "the file is empty"),
        (",,\n", "the table is empty"),
        ("venue,cost\n", "no options below the header in row 1"),
        ("```csv\n" + CLEAN + "```\n", "code fence"),
        ("hall,900\ngarden,600\n", "cell B1: expected a column's name"),
        ("hall,900\n\ngarden,TBD\nx,y\n", "cell B1: expected a column's name"),
        ("Venues\n\nname\nhall\nden\n", "cell A1: 'Venues' could be a title or the header"),
        ("venue,cost,Cost \nx,1,2\n", "cell C1: the column 'Cost' is repeated from cell B1"),
        ("tags,tags[]\nx,y\n", "is repeated"),
        (
            "venue,,city\nhall,900,Oslo\n",
            "cell B1: this column has no name, but cell B2 holds '900'",
        ),
        ("venue,,city\nhall,big,Oslo\nden,small,Bern\n", "cell B1: this column has no name"),
        (",colour\nhall,red\nden,blue\n", "cell A1: this column has no name"),
        (CLEAN.replace("600", "1,600"), "row 3: 4 cells, but the header in row 1 has 3"),
        ("a,b,c\nx,1,250,\ny,900,\n", "row 2: 4 cells"),
        (CLEAN.replace("garden", '"garden'), "row 3: a quote is not closed"),
        (CLEAN + "Total,5,\n", "cell A5: 'Total' could be an option or a summary"),
        (CLEAN + "Total,1800.5,EUR\n", "cell A5: 'Total' could be an option or a summary"),
        (CLEAN + "Total for May,1800.5,\n", "cell A5: 'Total for May' could be an option"),
        (CLEAN + "Total,,\n", "cell A5: 'Total' could be an option or a summary"),
        (CLEAN + "Average,600,\n", "cell A5: 'Average' could be an option or a summary"),
        (CLEAN.replace("diner", "Subtotal,1500.5,\ndiner"), "cell A4: 'Subtotal'"),
        (CLEAN.replace("diner", "\nIndoors,,\ndiner"), "cell A5: 'Indoors' could be an option or"),
    ],
)
def test_what_is_unclear_is_refused_with_its_place(refusal, content, message):
    assert message in refusal(content)


def test_the_title_is_the_files_name_and_not_a_row(save):
    assert load_options(save("Our real budget is 700\n" + CLEAN, "venues.csv")).title == "venues"


PIECES = [*',,,;\t\n\n\n"\r -.:/%(', "a", "b[]", "c[text]", "Total", "1", "1,250", "007", "no", "€"]


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_options_or_an_input_error(read, text):
    try:
        options = read(text)
    except InputError as error:
        assert "options.csv" in str(error)
    else:
        assert len({tuple(option) for option in options}) == 1


def test_the_manuals_example(read):
    manual = (Path(__file__).parents[2] / "docs/files.md").read_text(encoding="utf-8")
    table, options = re.search(r"(?s)```csv\n(.*?)```\s*```json\n(.*?)```", manual).groups()
    assert read(table) == json.loads(options)
