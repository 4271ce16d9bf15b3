"""Facts become HTML here. All text is escaped, and the page may load or run nothing."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from parley.protocol.choice.labels import Labels, listing
from parley.protocol.choice.ranking import Ranking
from parley.protocol.messages.shapes import DECIDED
from parley.report.facts import Facts, Failure
from parley.report.heat_map import heat_map
from parley.report.reasons import RULE_IN_WORDS, reasons

# What HTML cannot hold, and the marks that would reorder the words around a user's text.
_UNSHOWABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render(facts: Facts | Failure) -> str:
    return _render(facts, "base.html")


def render_body(facts: Facts | Failure, places: range | None = None, pager: str = "") -> Markup:
    """For another page to include, beside `stylesheet()`. It has no inline style or script.

    With `places` it lists only those rows of options, and under them the markup `pager`.
    """
    return Markup(_render(facts, "body.html", places, pager))


def stylesheet() -> str:
    return files("parley.report").joinpath("templates/style.css").read_text(encoding="utf-8")


def is_page(start: bytes) -> bool:
    """Whether a file that starts so was written by `render`."""
    return b'<meta name="generator" content="parley-report/' in start


def _render(
    facts: Facts | Failure, frame: str, places: range | None = None, pager: str = ""
) -> str:
    if isinstance(facts, Failure):
        return _environment().get_template("failure.html").render(checks=facts.checks, frame=frame)
    page: dict[str, object] = {"winner": None, "reasons": None, "map": None, "competing": None}
    if facts.options is not None:
        labels, ranking = Labels(facts.options, facts.columns), None
        if facts.rule and facts.status in DECIDED and len(facts.verdicts) == len(facts.owners):
            ranking = Ranking(facts.rule, facts.verdicts, facts.winner)
            page["reasons"] = list(reasons(ranking, facts.verdicts, labels))
            page["competing"] = len(ranking.values)
        if facts.winner is not None:
            page["winner"] = labels.label(facts.winner, 40, 400)
        page["map"] = heat_map(
            len(facts.options), labels, facts.verdicts, facts.winner, ranking, places
        )
    return (
        _environment()
        .get_template("decision.html")
        .render(page, facts=facts, frame=frame, pager=pager)
    )


def escaping_environment(package: str) -> Environment:
    """For the templates in `package`. Every value is escaped, so users' text stays text."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=showable,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@cache
def _environment() -> Environment:
    environment = escaping_environment("parley.report")
    style = stylesheet()
    environment.globals.update(
        style=Markup(style),
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
        rule_in_words=RULE_IN_WORDS,
    )
    environment.filters.update(listing=listing, count="{:,}".format)
    return environment


def showable(value: object) -> object:
    return _UNSHOWABLE.sub("\ufffd", value) if type(value) is str else value
