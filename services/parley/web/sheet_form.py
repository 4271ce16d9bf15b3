"""A sheet as the rows of a form, and back. It keeps what was typed; `parse_sheet` judges it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from parley.files import parse_json
from parley.files.yaml_scalars import check_typography, read_plain
from parley.protocol.choice.comparisons import MEMBERSHIPS, SPAN_OPS
from parley.protocol.choice.values import show
from parley.protocol.errors import InputError
from parley.protocol.limits import MAX_CONDITION_DEPTH

Document = dict[str, Any]

ROOT = "s"
LIST_OPS = (*MEMBERSHIPS, "within")
_LISTS = {"hard": "Red line", "utility": "Preference", "define": "Formula"}
_DEEPEST = MAX_CONDITION_DEPTH + 8  # so that `parse_sheet` is the one to refuse
_is_clock = re.compile(r"\d\d?:\d\d(:\d\d)?").fullmatch
_is_several = re.compile(r'(?!["[{]).*[,;]').match
_MANGLED = "\ufffd"  # what a page shows in place of a control character
_LINE_BREAK = re.compile("[\r\n]+")


@dataclass
class Row:
    """Its controls are named `PATH:FIELD`, and the paths of its parts are `PATH.0` and so on."""

    kind: str
    fields: dict[str, str] = field(default_factory=dict)
    parts: list[Self] = field(default_factory=list)

    def typed(self, name: str) -> str:
        return self.fields.get(name, "").strip()

    def at(self, path: str) -> Self:
        row = self
        for step in path.split(".")[1:]:
            if not (step.isdecimal() and len(step) < 9 and int(step) < len(row.parts)):
                raise InputError("that row is no longer in the form")
            row = row.parts[int(step)]
        return row


def read_rows(form: Mapping[str, object]) -> Row:
    rows: dict[str, dict[str, str]] = {}
    for name, value in form.items():
        path, _, key = name.partition(":")
        if key and isinstance(value, str):
            rows.setdefault(path, {})[key] = _LINE_BREAK.sub("\n", value)

    def build(path: str) -> Row:
        row = Row(rows[path].get("kind", ""), rows[path])
        while (part := f"{path}.{len(row.parts)}") in rows and part.count(".") <= _DEEPEST:
            row.parts.append(build(part))
        return row

    root = build(ROOT) if ROOT in rows else Row("")
    if [part.kind for part in root.parts] != list(_LISTS):
        raise InputError("this is not the form of a sheet")
    return root


def add(root: Row, path: str, row: Row) -> str:
    """Each edit gives the path of the row at which the person goes on."""
    (parts := root.at(path).parts).append(row)
    return f"{path}.{len(parts) - 1}"


def combine(root: Row, path: str, kind: str) -> str:
    """Make a condition a part of `any`, `all` or `not`, or the `then` of an `if`."""
    above = path.rpartition(".")[0]
    row, parent, blank = root.at(path), root.at(above), Row("compare")
    if parent.kind == kind and kind in ("any", "all"):
        return add(root, above, blank)
    inner = Row(row.kind, row.fields, row.parts)
    row.kind, row.fields = kind, {}
    row.parts = {"not": [inner], "if": [blank, inner]}.get(kind, [inner, blank])
    return f"{path}.{int(kind in ('any', 'all'))}"


def ungroup(root: Row, path: str) -> str:
    """Put a row's last part in its place."""
    row = root.at(path)
    for last in row.parts[-1:]:
        row.kind, row.fields, row.parts = last.kind, last.fields, last.parts
    return path


def remove(root: Row, path: str) -> str:
    above, _, position = path.rpartition(".")
    root.at(path)
    if not above or above == ROOT:
        raise InputError("that row cannot be removed")
    parent = root.at(above)
    if parent.kind in ("not", "when") or (parent.kind, position) == ("if", "1"):
        return remove(root, above)
    del parent.parts[int(position)]
    return ungroup(root, above) if parent.kind not in _LISTS and len(parent.parts) == 1 else above


def read_value(text: str) -> object:
    """As in YAML, a number, true and false are just that, and quotes make anything text."""
    if text.startswith(('"', "[", "{")):
        return parse_json(text, show(text))
    check_typography(text)
    return text if _is_clock(text) else read_plain(text)


def write_value(value: object) -> str:
    """What `read_value` reads back as the same value."""
    if isinstance(value, str) and _is_typable(value) and value and value == value.strip():
        try:
            if read_value(value) == value:
                return value
        except InputError:
            pass
    text = json.dumps(value, ensure_ascii=False)
    return text if _is_typable(text) else json.dumps(value)


def write_name(name: str) -> str:
    is_plain = _is_typable(name) and name == name.strip() and not name.startswith('"')
    return name if is_plain and name else json.dumps(name)


def _is_typable(text: str) -> bool:
    return text.isprintable() and _MANGLED not in text


def _read_item(line: str) -> object:
    """`eggs, nuts` as one item would ban neither."""
    if _is_several(line):
        raise InputError(f"{show(line)} could be one value or several; use lines, or quotes")
    return read_value(line)


def _write_item(value: object) -> str:
    text = write_value(value)
    return json.dumps(value, ensure_ascii=False) if _is_several(text) else text


def _read_name(text: str) -> object:
    return read_value(text) if text.startswith('"') else text


def to_rows(document: Document) -> Row:
    """From a document that `parse_sheet` accepts."""
    fields: dict[str, str] = {
        key: write_value(document[key]) for key in ("zone", "walk_away") if key in document
    }
    if budget := document.get("budget"):
        limit, attr = write_value(budget["limit"]), write_name(budget["attr"])
        fields |= {"attr": attr, "limit": limit, "per": budget["per"]}
    formulas = [
        Row("formula", {"name": write_name(name), "formula": _LINE_BREAK.sub(" ", str(formula))})
        for name, formula in document.get("define", {}).items()
    ]
    lists = [
        Row("hard", parts=list(map(_condition_row, document.get("hard", [])))),
        Row("utility", parts=list(map(_term_row, document.get("utility", [])))),
        Row("define", parts=formulas),
    ]
    return Row("sheet", fields, lists)


def _condition_row(condition: Document) -> Row:
    if "attr" not in condition:
        kind = min(condition)
        parts = (
            condition[kind] if kind in ("any", "all") else [condition[k] for k in sorted(condition)]
        )
        return Row(kind, parts=list(map(_condition_row, parts)))
    fields: dict[str, str] = {
        key: write_name(condition[key]) for key in ("attr", "until") if key in condition
    }
    fields["op"], value = condition["op"], condition.get("value")
    if fields["op"] in LIST_OPS:
        write = _write_item if fields["op"] in MEMBERSHIPS else write_value
        fields["values"] = "\n".join(map(write, value if isinstance(value, list) else [value]))
    elif value is not None:
        fields["value"] = write_value(value)
    return Row("compare", fields)


def _term_row(term: Document) -> Row:
    fields: dict[str, str] = {
        key: write_value(term[key]) for key in ("weight", "lo", "hi", "prefer") if key in term
    }
    if "when" in term:
        return Row("when", fields, [_condition_row(term["when"])])
    table = term.get("scores", {}).items()
    fields["scores"] = "\n".join(f"{write_name(key)} = {score}" for key, score in table)
    fields["how"] = term.get("direction") or ("prefer" if "prefer" in term else "scores")
    return Row("term", fields | {"attr": write_name(term["attr"])})


def to_document(root: Row) -> Document:
    """A row that is not filled in is an error, never left out."""
    read: dict[str, list[Any]] = {key: [] for key in _LISTS}
    for rows, reader in zip(root.parts, (_condition, _term, _formula), strict=True):
        for number, row in enumerate(rows.parts, 1):
            try:
                read[rows.kind].append(reader(row))
            except InputError as error:
                raise InputError(f"{_LISTS[rows.kind]} {number}: {error}") from None
    document: Document = {"zone": root.typed("zone"), "define": _table(read.pop("define")), **read}
    if root.typed("walk_away"):
        document["walk_away"] = read_value(root.typed("walk_away"))
    if root.typed("attr") or root.typed("limit"):
        limit = read_value(_need(root, "limit", "the budget's limit"))
        attr = _read_name(_need(root, "attr", "what the budget counts"))
        document["budget"] = {"attr": attr, "limit": limit, "per": root.typed("per")}
    return {key: value for key, value in document.items() if value not in ("", [], {})}


def in_form_words(error: InputError) -> str:
    """`sheet.hard[1].any[0].value: …` is about the second red line."""

    def reword(place: re.Match[str]) -> str:
        return f"{_LISTS[place[1]]} {int(place[2]) + 1}:"

    return re.sub(r"^sheet\.(hard|utility)\[(\d+)\]\S*:", reword, str(error)).removeprefix("sheet.")


def _condition(row: Row) -> Document:
    parts = list(map(_condition, row.parts))
    if row.kind in ("any", "all"):
        return {row.kind: parts}
    if row.kind in ("not", "if"):
        return dict(zip((row.kind, "then"), parts, strict=False))
    condition = {"attr": _read_name(_need(row, "attr", "an attribute"))}
    op = condition["op"] = row.typed("op")
    if op in SPAN_OPS and row.typed("until"):
        condition["until"] = _read_name(row.typed("until"))
    if op in LIST_OPS:
        read = _read_item if op in MEMBERSHIPS else read_value
        condition["value"] = list(map(read, _lines(_need(row, "values", "the list"))))
    elif op != "blank":
        what = "a calendar's name; you can upload one below" if op == "free_in" else "a value"
        condition["value"] = read_value(_need(row, "value", what))
    return condition


def _term(row: Row) -> Document:
    term: Document
    if row.kind == "when" and row.parts:
        term = {"when": _condition(row.parts[0])}
    else:
        term, how = {"attr": _read_name(_need(row, "attr", "an attribute"))}, row.typed("how")
        if how == "prefer":
            term["prefer"] = read_value(_need(row, "prefer", "a value"))
        elif how == "scores":
            term["scores"] = _table(list(map(_score, _lines(_need(row, "scores", "the scores")))))
        else:
            ends = {end: read_value(_need(row, end, "both ends")) for end in ("lo", "hi")}
            term |= {"direction": how, **ends}
    weight = read_value(row.typed("weight") or "1")
    return term if weight == 1 and weight is not True else term | {"weight": weight}


def _score(line: str) -> tuple[object, object]:
    value, _, score = (part.strip() for part in line.rpartition("="))
    if not (value and score):
        raise InputError(f"write each score as in rail = 0.8, not {show(line)}")
    return _read_name(value), read_value(score)


def _formula(row: Row) -> tuple[object, object]:
    return _read_name(_need(row, "name", "a name")), _need(row, "formula", "the formula")


def _table(pairs: list[tuple[object, object]]) -> dict[object, object]:
    table: dict[object, object] = {}
    for key, value in pairs:
        if key in table:
            raise InputError(f"{show(key)} is given twice")
        table[key] = value
    return table


def _lines(text: str) -> list[str]:
    return [line.strip() for line in _LINE_BREAK.split(text) if line.strip()]


def _need(row: Row, name: str, what: str) -> str:
    if not (text := row.typed(name)):
        raise InputError(f"fill in {what}")
    if _MANGLED in text:
        raise InputError(f"{show(text)} holds a character that cannot be shown; type it again")
    return text
