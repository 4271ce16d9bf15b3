"""A grid's `{from, to, step}`. It becomes a list before anything is signed."""

import re
from calendar import monthrange
from collections.abc import Mapping
from datetime import datetime, timedelta
from fractions import Fraction

from parley.protocol.choice.amounts import exact
from parley.protocol.choice.cells import DATE, INSTANT, NUMBER, TIME, WALL, read_cell
from parley.protocol.choice.fields import read_bound, read_fields, read_number
from parley.protocol.choice.values import Json, clean_json, fold, show
from parley.protocol.choice.zones import DAY, MICROSECOND, MINUTE
from parley.protocol.errors import InputError, SheetError
from parley.protocol.limits import MAX_LIST_VALUES, MAX_OPTIONS, require_within

_UNITS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), MINUTE // 60),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hour", "hours"), 60 * MINUTE),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
}
_PART = r"(\d{1,9}) ?([a-z]+) ?"
_MONTHS = re.compile(r"([1-9]\d{0,3}) ?months?")


def expand_ranges(grid: object) -> object:
    """The grid with a list for each range. `to` is included if a step lands on it."""
    if not isinstance(grid, Mapping):
        return grid
    axes, count = dict(grid), 1
    for key, axis in grid.items():
        if isinstance(axis, Mapping) and count <= MAX_OPTIONS:  # past it, the grid is refused
            place = f"grid[{show(key)}]"
            try:
                axes[key] = _expand(read_fields(axis, place, ("from", "to"), ("step",)), place)
            except SheetError as error:  # the fault is in the options
                raise InputError(str(error)) from None
            count *= len(axes[key])
    return axes


def _expand(fields: Mapping[str, object], place: str) -> list[Json]:
    first, last, step = (clean_json(fields.get(k), f"{place}.{k}") for k in ("from", "to", "step"))
    kind, start = read_bound(read_cell(first), first, f"{place}.from")
    last_kind, stop = read_bound(read_cell(last), last, f"{place}.to")
    if kind != last_kind or kind not in (NUMBER, DATE, TIME, WALL, INSTANT):
        raise InputError(f"{place}: cannot count from a {kind} to a {last_kind}")
    if stop < start:
        raise InputError(f"{place}: from must not be after to, got {show(first)} and {show(last)}")
    if kind == TIME and stop >= DAY:
        raise InputError(f"{place}.to: a range of times must end before midnight")
    if step is None and kind in (NUMBER, DATE):
        step = 1
    if kind == NUMBER:
        size = read_number(step, f"{place}.step")
        low, high, gap = (Fraction(exact(number)) for number in (start, stop, size))
        spell = int if isinstance(start, int) and isinstance(size, int) else float
        return [spell(low + n * gap) for n in _steps(high - low, gap, place)]

    text = fold(str(first)).upper()
    origin = datetime.fromisoformat(f"1970-01-01T{text}" if kind == TIME else text)
    length = int(stop - start)
    if kind != TIME and (months := _MONTHS.fullmatch(fold(str(step)))):
        moments = _monthly(origin, int(months[1]), length * MICROSECOND)
        require_within(len(moments), MAX_LIST_VALUES, f"values in the range at {place}")
    else:
        every = _read_step(step, kind, f"{place}.step")
        try:
            moments = [origin + n * every * MICROSECOND for n in _steps(length, every, place)]
        except OverflowError:
            raise InputError(f"{place}: the range runs past the year 9999") from None
    return _spell(moments, kind, text)


def _steps(length: Fraction | int, step: Fraction | int, place: str) -> range:
    if step <= 0:
        raise InputError(f"{place}.step: a step must be above 0")
    count = int(length // step) + 1
    require_within(count, MAX_LIST_VALUES, f"values in the range at {place}")
    return range(count)


def _read_step(step: Json, kind: str, place: str) -> int:
    text = fold(step) if isinstance(step, str) else ""
    if kind == DATE and type(step) is int:
        text = f"{step}d"
    text = re.sub(r"^(\d\d):(\d\d)(?::00)?$", r"\1h\2m", text)
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else []
    if parts and all(unit in _UNITS for _, unit in parts):
        length = sum(int(count) * _UNITS[unit] for count, unit in parts)
        if kind != DATE or length % DAY == 0:
            return length
    examples = "1d, 2w or 1 month" if kind == DATE else "30m, 1h30m or 1d"
    raise InputError(f"{place}: expected a length such as {examples}, got {show(step)}")


def _monthly(origin: datetime, months: int, length: timedelta) -> list[datetime]:
    """The same day of each month, or the last day of a shorter one."""
    moments = []
    for count in range(origin.year * 12 + origin.month - 1, 10_000 * 12, months):
        year, month = count // 12, count % 12 + 1
        moment = origin.replace(year, month, min(origin.day, monthrange(year, month)[1]))
        if moment - origin > length:
            break
        moments.append(moment)
    return moments


def _spell(moments: list[datetime], kind: str, like: str) -> list[Json]:
    """With the offset of `from`, and with seconds only if it or a step has them."""
    if kind == DATE:
        return [moment.date().isoformat() for moment in moments]
    has_seconds = re.search(r"\d\d:\d\d:\d\d", like) or any(moment.second for moment in moments)
    digits = "auto" if has_seconds else "minutes"
    if kind == TIME:
        return [moment.time().isoformat(digits) for moment in moments]
    utc = "Z" if like.endswith("Z") else "+00:00"
    return [moment.isoformat("T", digits).replace("+00:00", utc) for moment in moments]
