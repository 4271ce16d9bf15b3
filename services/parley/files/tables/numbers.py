"""Numbers as spreadsheets show them. Each is read under both decimal marks."""

import re
from decimal import Decimal
from math import isfinite
from typing import NamedTuple

from parley.files.tables.dates import MONTHS, read_moment
from parley.files.tables.rows import Cell, as_text

POINT, COMMA = ".", ","

_CURRENCY = (
    r"(?:[A-Z]{1,2})?\$|[¢-¥\u20a0-\u20c0\uffe5฿円元]|zł|Kč|kr\.?|Fr\.|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW"
)
_SIGN = r"[-+\u2212\u2013]"
_SCALES = {"k": 3, "m": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}  # after a currency
# Words after a number that make it a time, a rank, a date or a larger number, and so are no unit.
_NO_UNIT = (
    r"M|(?i:[ap]\.?m|st|nd|rd|th|k|mn|bn|mio|thousand|[mb]illion|lakh|crore"
    rf"|{'|'.join(f'{month}|{month[:3]}' for month in MONTHS)}|sept)"
)
# A later word with a capital makes it a name, as in 12 Main Street.
_UNIT = rf'(?!(?:{_NO_UNIT})\b)[%°"/]?(?:m[23]|[^\W\d_]|[./]|(?<!\ )\ (?![A-Z][a-z])){{0,30}}'
_AMOUNT = re.compile(
    rf"""(?P<sign>{_SIGN})?\ ?(?P<before>{_CURRENCY})?\ ?(?P<inner>{_SIGN})?
    (?P<digits>[.,]?[0-9](?:[0-9.,'\u2019\ ]*[0-9])?)
    (?P<exponent>e[-+]?[0-9]{{1,3}}|E[-+][0-9]{{1,3}})?
    (?:[.,]-|(?P<trailing>-))?
    (?(before)\ ?(?P<scale>(?i:{"|".join(_SCALES)})\b)?)\ ?+(?:(?P<after>{_CURRENCY})(?!\w))?
    \ ?+(?P<unit>{_UNIT})(?P<footnote>[*†‡]+|\[\w\])?""",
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
    currency: str = ""
    unit: str = ""  # such as "%", "GiB" or "/month"
    footnote: bool = False


def is_value(cell: Cell) -> bool:
    """Whether it is a number or a date, and so no name. `5G` and `24h` may be names."""
    amount = read_amount(cell)
    return amount.unit in ("", "%") if amount else bool(read_moment(as_text(cell)))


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
    unit, currency = match["unit"].rstrip(". "), (match["before"] or "") + (match["after"] or "")
    # In `3-star` and `(2 left)` there is no minus, and `1.` counts the items of a list.
    if len(signs) > 1 or (
        match["unit"] not in ("", "%") and (bracketed or match["trailing"] or not unit)
    ):
        return None
    power = _SCALES.get((match["scale"] or "").lower(), 0) - 2 * unit.startswith("%")
    readings = {}
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(match["digits"]):
            whole = (digits["whole"] or "0").translate(_UNGROUP)
            exact = Decimal(f"{whole}.{digits['part'] or 0}{match['exponent'] or ''}")
            number = float(exact.scaleb(power))
            if isfinite(number):
                readings[mark] = _whole_if_exact(number if signs in ([], ["+"]) else -number)
    return Amount(readings, currency, unit, bool(match["footnote"])) if readings else None


def _either_way(number: int | float) -> Amount:
    return Amount({POINT: number, COMMA: number})


def _whole_if_exact(number: float) -> int | float:
    """So that 900, 900.00 and a workbook's float give one option, with one hash."""
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
