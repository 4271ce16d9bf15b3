"""A sheet's `budget`. Only an owner's daemon knows what was spent, so elsewhere it is a cap."""

from decimal import Decimal
from typing import Literal, get_args

from msgspec import Struct

from parley.protocol.choice.amounts import exact
from parley.protocol.choice.fields import read_fields, read_name, read_number
from parley.protocol.choice.values import show
from parley.protocol.errors import SheetError

Period = Literal["day", "week", "month", "quarter", "year"]
PERIODS: tuple[Period, ...] = get_args(Period)


class Budget(Struct, frozen=True):
    attr: str
    limit: Decimal
    per: Period


def parse_budget(document: object, place: str) -> Budget:
    fields = read_fields(document, place, required=("attr", "limit", "per"))
    limit = read_number(fields["limit"], f"{place}.limit")
    if limit < 0:
        raise SheetError(f"{place}.limit: a limit cannot be negative, got {limit}")
    per = next((period for period in PERIODS if period == fields["per"]), None)
    if per is None:
        raise SheetError(f"{place}.per: expected {', '.join(PERIODS)}, got {show(fields['per'])}")
    return Budget(read_name(fields["attr"], f"{place}.attr"), exact(limit), per)
