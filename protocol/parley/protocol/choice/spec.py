"""A whole decision in one document: a title, the options and every party's sheet."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from parley.protocol.choice.options import Options
from parley.protocol.choice.scope import Calendars
from parley.protocol.choice.sheets import Sheet, parse_sheet
from parley.protocol.choice.values import Json, clean_text, fold, show
from parley.protocol.errors import InputError
from parley.protocol.limits import MAX_TITLE_LENGTH, require_decidable, require_within


class Spec(Struct, frozen=True):
    title: str
    options: Options
    sheets: Sequence[Sheet]


def parse_spec(
    document: object, options: Options | None = None, calendars: Calendars | None = None
) -> Spec:
    """Read a spec, ignoring unknown top-level keys. `options` replaces the document's own."""
    if not isinstance(document, Mapping):
        raise InputError(f"a spec is an object with options and parties, got {show(document)}")
    title = "" if document.get("title") is None else clean_text(document["title"], "title")
    require_within(len(title), MAX_TITLE_LENGTH, "characters in the title")
    parties = document.get("parties")
    if not isinstance(parties, list | tuple) or not parties:
        raise InputError(f"parties: expected a list of one or more parties, got {show(parties)}")
    if options is None:
        options = Options.parse(document)
    require_decidable(len(options), len(parties))
    sheets = [
        parse_sheet(party, f"parties[{index}]", calendars) for index, party in enumerate(parties)
    ]
    require_distinct(sheet.owner for sheet in sheets)
    return Spec(title, options, sheets)


def require_distinct(owners: Iterable[str]) -> None:
    seen: set[str] = set()
    for index, owner in enumerate(owners):
        if (name := fold(owner)) in seen:
            raise InputError(f"parties[{index}]: the owner {show(owner)} is repeated")
        seen.add(name)


def sheet_document(sheet: Sheet) -> dict[str, Json]:
    """The inverse of `parse_sheet`."""
    return {
        "owner": sheet.owner,
        **sheet.settings,
        "hard": [line.to_document() for line in sheet.hard],
        "utility": [term.to_document() for term in sheet.utility],
    }
