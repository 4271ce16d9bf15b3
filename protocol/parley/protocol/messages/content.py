"""A proposal's title and options. A blind group's proposer signs only their hash and count."""

import hashlib
from typing import NamedTuple

from msgspec import Raw

from parley.protocol.choice.options import Options
from parley.protocol.errors import InputError
from parley.protocol.group.keys import Random, context
from parley.protocol.messages.shapes import HiddenChoices, HiddenContent, Proposal, decode, encode


class Content(NamedTuple):
    title: str
    options: Options
    salt: bytes = b""  # in a blind group


def hide(title: str, options: Options, random: Random) -> tuple[Content, bytes, Raw]:
    """The content, the bytes that participants are sent, and the `choices` to sign."""
    hidden = HiddenContent(title, Raw(encode(options.to_document())), random(32))
    data = encode(hidden)
    choices = Raw(encode(HiddenChoices(len(options), _hash(data))))
    return Content(title, options, hidden.salt), data, choices


def read_content(body: Proposal, data: bytes | None) -> tuple[int, Content | None]:
    """The number of options, and the content unless it is hidden and `data` is not at hand."""
    if body.terms.circuit is None:
        if data is not None:
            raise InputError("it has hidden content, and the group is not blind")
        options = _options(body.choices)
        return len(options), Content(body.title, options)
    signed = decode(body.choices, HiddenChoices, "its options", None)
    if body.title:
        raise InputError("it shows its title to the operators")
    if data is None:
        return signed.count, None
    if _hash(data) != signed.content:
        raise InputError("its title and options are not those that were signed")
    hidden = decode(data, HiddenContent, "its content", None)
    if len(options := _options(hidden.choices)) != signed.count:
        raise InputError("it has another number of options than was signed")
    return signed.count, Content(hidden.title, options, hidden.salt)


def _options(choices: Raw) -> Options:
    return Options.parse(decode(choices, dict[str, object], "its options", None), ranges=False)


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(context("content") + data).digest()
