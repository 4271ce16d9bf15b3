"""What every page needs: its member, its form, and a template in which text stays text."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple, Self

from jinja2 import Environment
from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from parley.client import Drafts, MemberSession
from parley.protocol.choice.labels import listing, spell_time
from parley.protocol.limits import MIB
from parley.protocol.times import to_instant
from parley.report.page import escaping_environment

MAX_FORM_BYTES = 32 * MIB

# The path, the label, and the role that it takes.
_NAVIGATION = [
    ("/", "Inbox", "owner"),
    ("/sheets", "Sheets", "owner"),
    ("/drafts", "Drafts", "owner"),
    ("/propose", "Propose", "proposer"),
    ("/decisions", "Decisions", None),
    ("/group", "Group", None),
]


class Paging(NamedTuple):
    """One page of `total` things. Pages count from 1."""

    number: int
    size: int
    total: int

    @classmethod
    def of(cls, wanted: object, total: int, size: int = 50) -> Self:
        """The page nearest to the one that a request names."""
        text = str(wanted)
        number = int(text) if text.isdecimal() and len(text) < 12 else 1
        return cls(max(1, min(number, cls(1, size, total).last)), size, total)

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def indexes(self) -> range:
        return range((self.number - 1) * self.size, min(self.number * self.size, self.total))


def session_of(request: Request) -> MemberSession:
    session: MemberSession = request.app.state.session
    return session


async def read_form(request: Request) -> FormData:
    """A form with a file must be closed."""
    return await request.form(max_files=1, max_fields=5_000, max_part_size=MAX_FORM_BYTES)


def text_of(form: Mapping[str, object], name: str) -> str:
    return value if isinstance(value := form.get(name), str) else ""


def render(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    session, root = session_of(request), request.scope["root_path"]
    frame = {
        "root": root,
        "path": request.scope["path"].removeprefix(root),
        "session": session,
        "now": session.now(),
        "draft_count": Drafts(session).count(),
        "navigation": _NAVIGATION,
    }
    return HTMLResponse(_environment().get_template(template).render(frame | values), status)


def redirect(request: Request, path: str) -> Response:
    return RedirectResponse(request.scope["root_path"] + path, 303)


@cache
def _environment() -> Environment:
    environment = escaping_environment("parley.web")
    environment.filters.update(
        listing=listing, count="{:,}".format, time=_time, span=_span, sentence=_sentence, s=_plural
    )
    return environment


def _time(millis: int) -> str:
    return spell_time(to_instant(millis).astimezone().replace(second=0, microsecond=0))


def _span(millis: int) -> str:
    for unit, length in (("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000)):
        if millis >= 2 * length:
            return _plural(round(millis / length), unit)
    return _plural(max(0, millis) // 1000, "second")


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _sentence(message: object) -> str:
    """The API's messages begin in lower case, and end without a stop."""
    text = str(message)
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")
