"""Numbers as spreadsheets show them. Each is read under both decimal marks."""

import re
from decimal import Decimal
from math import isfinite
from typing import NamedTuple

from parley.files.tables.dates import MONTHS, read_moment
from parley.files.tables.rows import Stored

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
_CENTS = re.compile(r"(?:0|[1-9][0-9]*)\.[0-9][0-9]?")
_BRACKETED = re.compile(rf"({_CURRENCY})? ?\((.+)\)")  # an accountant's minus
_GROUPED = r"[1-9][0-9]{0,2}(?P<by>[%s'\u2019 ])[0-9]{3}(?:(?P=by)[0-9]{3})*"
_INDIAN = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # 1,25,000
_DIGITS = {
    mark: re.compile(rf"(?P<whole>0|[1-9][0-9]*|{grouped})?(?:[{mark}](?P<part>[0-9]+))?")
    for mark, grouped in ((POINT, _GROUPED % COMMA + _INDIAN), (COMMA, _GROUPED % POINT))
}
_UNGROUP = str.maketrans("", "", ".,'\u2019 ")
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width forms of ASCII


class Amount(NamedTuple):
    readings: dict[str, int | float]  # by decimal mark; never empty
    currency: str = ""
    unit: str = ""  # such as "%", "GiB" or "/month"
    footnote: bool = False


def is_value(cell: str) -> bool:
    """Whether it is a number or a date, and so no name. `5G` and `24h` may be names."""
    amount = read_amount(cell)
    return amount.unit in ("", "%") if amount else bool(read_moment(cell))


def read_amount(cell: str) -> Amount | None:
    if len(cell) > 80:  # longer than any number
        return None
    if type(cell) is Stored or (cell.isascii() and cell.isdigit() and cell[0] != "0"):
        number = int(cell) if cell.isdigit() else _whole_if_exact(float(cell))
        return Amount({POINT: number, COMMA: number})
    if _CENTS.fullmatch(cell):  # the commonest form, read quickly
        return Amount({POINT: _whole_if_exact(float(cell))})
    cell = cell.translate(_NARROW)
    bracketed = _BRACKETED.fullmatch(cell)
    match = _AMOUNT.fullmatch(f"-{bracketed[1] or ''}{bracketed[2]}" if bracketed else cell)
    if match is None:
        return None
    signs = [sign for sign in match.group("sign", "inner", "trailing") if sign]
    unit, currency = match["unit"].rstrip(". "), (match["before"] or "") + (match["after"] or "")
    # In `3-star` and `(2 left)` there is no minus, and `1.` counts the items of a list.
    has_words = match["unit"] not in ("", "%")
    if len(signs) > 1 or (has_words and (bracketed or match["trailing"] or not unit)):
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


def _whole_if_exact(number: float) -> int | float:
    """So that 900, 900.00 and a workbook's float give one option, with one hash."""
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
