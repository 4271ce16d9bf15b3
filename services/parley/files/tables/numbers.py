"""Numbers as spreadsheets show them. Each is read under both decimal marks."""

import re
from decimal import Decimal
from math import isfinite
from typing import NamedTuple

from parley.files.tables.rows import Cell

POINT, COMMA = ".", ","

_CURRENCY = (
    r"(?:[A-Z]{1,2})?\$|[¢-¥\u20a0-\u20c0\uffe5฿円元]|zł|Kč|kr\.?|Fr\.|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW"
)
_SIGN = r"[-+\u2212\u2013]"
_AMOUNT = re.compile(
    rf"""(?P<sign>{_SIGN})?\ ?(?P<before>{_CURRENCY})?\ ?(?P<inner>{_SIGN})?
    (?P<digits>[.,]?[0-9](?:[0-9.,'\u2019\ ]*[0-9])?)
    (?P<exponent>e[-+]?[0-9]{{1,3}}|E[-+][0-9]{{1,3}})?
    (?:[.,]-|(?P<trailing>-))?\ ?(?P<after>%|{_CURRENCY})?""",
    re.VERBOSE,
)
_BRACKETED = re.compile(rf"({_CURRENCY})? ?\((.+)\)")  # an accountant's minus


def _digits(mark: str, separators: str) -> re.Pattern[str]:
    grouped = (
        rf"[1-9][0-9]{{0,2}}(?P<by>[{separators}])[0-9]{{3}}(?:(?P=by)[0-9]{{3}})*"
        + (r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == POINT else "")  # Indian: 1,25,000
    )
    return re.compile(rf"(?P<whole>0|[1-9][0-9]*|{grouped})?(?:[{mark}](?P<part>[0-9]+))?")


_DIGITS = {POINT: _digits(POINT, ",'\u2019 "), COMMA: _digits(COMMA, ".'\u2019 ")}
_UNGROUP = str.maketrans("", "", ".,'\u2019 ")
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width forms of ASCII
_LONGEST = 80


class Amount(NamedTuple):
    readings: dict[str, int | float]  # by decimal mark; never empty
    unit: str = ""  # a currency or "%"


def read_amount(cell: Cell) -> Amount | None:
    if isinstance(cell, float):
        return _either_way(_whole_if_exact(cell))
    if len(cell) > _LONGEST:
        return None
    if cell.isascii() and cell.isdigit() and cell[0] != "0":
        return _either_way(int(cell))
    cell = cell.translate(_NARROW)
    bracketed = _BRACKETED.fullmatch(cell)
    match = _AMOUNT.fullmatch(f"-{bracketed[1] or ''}{bracketed[2]}" if bracketed else cell)
    if match is None:
        return None
    signs = [sign for sign in match.group("sign", "inner", "trailing") if sign]
    if len(signs) > 1 or (match["before"] and match["after"]):
        return None
    unit = match["before"] or match["after"] or ""
    readings = {}
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(match["digits"]):
            whole = (digits["whole"] or "0").translate(_UNGROUP)
            exact = Decimal(f"{whole}.{digits['part'] or 0}{match['exponent'] or ''}")
            number = float(exact / 100 if unit == "%" else exact)
            if isfinite(number):
                readings[mark] = _whole_if_exact(number if signs in ([], ["+"]) else -number)
    return Amount(readings, unit) if readings else None


def _either_way(number: int | float) -> Amount:
    return Amount({POINT: number, COMMA: number})


def _whole_if_exact(number: float) -> int | float:
    """So that 900, 900.00 and a workbook's float give one option, with one hash."""
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
