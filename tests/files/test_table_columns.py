"""Each column is typed as a whole."""

import pytest


def table(cells, heading="x", delimiter=","):
    rows = [("name", heading), *((f"o{n}", cell) for n, cell in enumerate(cells))]
    return "".join(f'{name}{delimiter}"{cell}"\n' for name, cell in rows)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["900", "900.00", "0", "-.5", "1e3", "2.5E-01"], [900, 900, 0, -0.5, 1000, 0.25]),
        (["1,250", "2,000.50"], [1250, 2000.5]),
        (["1,250", "1,000,000"], [1250, 1000000]),
        (["1,250", "2,5"], [1.25, 2.5]),
        (["1.250", "2,5"], [1250, 2.5]),
        (["1,250", "0,125"], [1.25, 0.125]),
        (["1.250", "2.375"], [1.25, 2.375]),
        (["1.125", "2"], [1.125, 2]),
        (["1\u202f250,5", "12\xa0000", "1'000"], [1250.5, 12000, 1000]),
        (["1,25,000", "\uff11\uff12"], [125000, 12]),
        (["$1,250.00", "$ 900", "600", "-$5", "($7.50)", "$(8)"], [1250, 900, 600, -5, -7.5, -8]),
        (["1.250,00 €", "900,- €"], [1250, 900]),
        (["CHF 5", "7 CHF"], [5, 7]),
        (["\u22125", "5-", "+5"], [-5, -5, 5]),
        (["7%", "14,5 %", "0"], [0.07, 0.145, 0]),
        (["900", "", "n/a", "TBD", "-"], [900, None, None, None, None]),
        (["007", "120"], ["007", "120"]),
        (["'007", '=""012""'], ["007", "012"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["+4722334455", "+4722334456"], ["+4722334455", "+4722334456"]),
        (["101", "102", "B3"], ["101", "102", "B3"]),
        (["12E3", "14E2"], ["12E3", "14E2"]),
        (["1984", "a", "b", "c", "d"], ["1984", "a", "b", "c", "d"]),
        (["1.2.10", "2.0.1"], ["1.2.10", "2.0.1"]),
        (["4 GB", "8 GB"], [4, 8]),
        (["Yes", "NO", "y", "TRUE", "false", "?"], [True, False, True, True, False, None]),
        (["WAHR", "FALSCH"], [True, False]),
        (["NO", "SE", "NA"], ["NO", "SE", "NA"]),
        (["N", "S"], ["N", "S"]),
        (["none", "n/a"], ["none", "n/a"]),
        (["2027-03-16", "2027-03-16T09:30+01:00"], ["2027-03-16", "2027-03-16T09:30+01:00"]),
        (["03/04/2027", "16/04/2027"], ["2027-04-03", "2027-04-16"]),
        (["03/04/2027", "4/16/27"], ["2027-03-04", "2027-04-16"]),
        (["03/03/2027", "03.04.2027", "2027/3/4"], ["2027-03-03", "2027-04-03", "2027-03-04"]),
        (["16-Mar-27", "Tue, 16th March 2027", "Mar. 16, 2027"], ["2027-03-16"] * 3),
        (["9:30", "12:05 AM", "12 pm", "6:15:20 p.m."], ["09:30", "00:05", "12:00", "18:15:20"]),
        (["3/16/2027 2:30 PM", "3/4/2027 9:00"], ["2027-03-16T14:30", "2027-03-04T09:00"]),
        (["09:00-11:00", "11:00-13:00"], ["09:00-11:00", "11:00-13:00"]),
        (["09:00-05:00", "09:00+05:30", "14:00Z"], ["09:00-05:00", "09:00+05:30", "14:00Z"]),
    ],
)
def test_values(read, cells, values):
    assert repr([option["x"] for option in read(table(cells))]) == repr(values)


@pytest.mark.parametrize(
    ("cells", "cell", "cause"),
    [
        (["900", "1,250"], "B3", "write 1.25 or 1250"),
        (["1,125"], "B2", "write 1.1250 or 1125"),
        (["900", "1.250"], "B3", "write 1.25 or 1250"),
        (["€1.250"], "B2", "write 1.25 or 1250"),
        (["2.5", "3,5"], "B3", "not written the same way as '2.5' in cell B2"),
        (["03/04/2027"], "B2", "write 2027-03-04 or 2027-04-03"),
        (["16/03/27"], "B2", "write 2016-03-27 or 2027-03-16"),
        (["16/03/2027", "03/16/2027"], "B3", "not written the same way"),
        (["yes", "no", "maybe"], "B4", "is not yes or no"),
        (["$5", "€5"], "B3", "is not in the unit of '$5'"),
        (["a", "#N/A"], "B3", "a spreadsheet's error"),
    ],
)
def test_refusals_name_the_cell(refusal, cells, cell, cause):
    message = refusal(table(cells))
    assert f"cell {cell} (column 'x')" in message
    assert cause in message


@pytest.mark.parametrize("delimiter", ";\t")
@pytest.mark.parametrize("cell", ["1.250", "1,250"])
def test_a_separator_alone_is_no_clue(refusal, delimiter, cell):
    assert "write 1.25 or 1250" in refusal(table([cell], delimiter=delimiter))


def test_another_column_is_a_clue(read):
    assert read("a;b\n1.250;4,5\n") == read('a,b\n"1,250",4.5\n') == [{"a": 1250, "b": 4.5}]
    assert read('a,b\n1.250,"4,5"\n') == [{"a": 1250, "b": 4.5}]
    assert read("a,b\n03/04/2027,16/04/2027\n") == [{"a": "2027-04-03", "b": "2027-04-16"}]


def test_columns_that_disagree_are_no_clue(refusal):
    assert "cell A2" in refusal("a;b;c\n1.250;4,5;4.5\n")


def test_dates_that_lost_their_format_are_refused(read, refusal):
    assert "count of days" in refusal(table(["46462"], "Start date"))
    for name in ("cost", "cost per day", "spend", "delivery"):
        assert read(table(["46462"], name))[0][name] == 46462


def test_a_text_marker_keeps_every_cell(read):
    options = read(table(["1.10", "1,250", "no"], "x [Text]"))
    assert [option["x"] for option in options] == ["1.10", "1,250", "no"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["milk, peanut", "egg;soy;", "a|b\nc"], [["milk", "peanut"], ["egg", "soy"], [*"abc"]]),
        (["", "n/a", "None", "-", "[]"], [None, None, [], [], []]),
        (["['milk', 'egg']", '[""soy""]'], [["milk", "egg"], ["soy"]]),
        (["1, 2", "2.5", "1,2,3"], [[1, 2], [2.5], [1, 2, 3]]),
        (["007; 12"], [["007", "12"]]),
    ],
)
def test_list_columns(read, cells, values):
    assert [option["x"] for option in read(table(cells, "x[]"))] == values


@pytest.mark.parametrize("cell", ["1,250", "1,5; 2,5"])
def test_a_comma_between_digits_in_a_list_is_refused(refusal, cell):
    assert "cell B2" in refusal(table([cell], "x[]"))
