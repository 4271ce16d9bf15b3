"""Sends notices as email or chat messages, through Apprise.

A URL holds a password or a token, so no error or log line quotes one.
"""

import asyncio
import logging
import os
import re
from collections.abc import Sequence
from datetime import datetime

from parley.owner.notices import Hook, Notice, command_hook
from parley.protocol.choice.labels import clip, spell_time
from parley.protocol.errors import InputError, ParleyError

_SUBJECTS = {
    "waiting": "A decision waits for your answer",
    "reminder": "Reminder: a decision still waits for your answer",
    "broken_sheet": "Your sheet cannot be read",
    "broken_policy": "Your policy cannot be read",
    "unknown_proposer": "Your policy names an unknown proposer",
    "unknown_topic": "Your policy names an unknown topic",
    "not_allowed": "Declined a proposer who may not ask",
    "budget_spent": "Declined a proposal past the hourly budget",
    "invalid_proposal": "Declined an invalid proposal",
    "sheet_failed": "Declined, since your sheet failed",
    "sheet_warning": "Your sheet could not read an attribute",
    "change_waits": "A change to the group waits for you",
    "bad_receipt": "A receipt failed your daemon's check",
}
_FIELDS = {"proposer": "From", "id": "Decision"}
_DETAILS = {"title": "Title", "topic": "Topic", "name": "Name", "why": "Why"}
# A scheme is enough: a mistyped URL must not be taken for a command, which an error would quote.
_URL = re.compile(r"""[\s"']*[\w+.-]{2,}:""")


def notify_hook(targets: Sequence[str], details: bool = False) -> Hook | None:
    """One hook for all that `--notify` names, each a command or an Apprise URL, and for the URLs
    in `PARLEY_NOTIFY`."""
    urls = [target for target in targets if _URL.match(target)]
    hooks = [command_hook(target) for target in targets if target not in urls]
    if urls := urls + os.environ.get("PARLEY_NOTIFY", "").split():
        hooks.append(apprise_hook(urls, details))

    async def run(notice: Notice) -> None:
        for result in await asyncio.gather(*(h(notice) for h in hooks), return_exceptions=True):
            if result is not None:
                raise result

    return run if hooks else None


def apprise_hook(urls: Sequence[str], details: bool = False) -> Hook:
    """With `details`, a message also holds the title, the topic and the reason."""
    try:
        import apprise
    except ImportError:
        raise InputError(
            'notices to a URL need Apprise: run `pip install ".[notify]"` in Parley\'s folder'
        ) from None
    for name in ("apprise", "urllib3.connectionpool"):
        logging.getLogger(name).disabled = True  # their lines quote the URL
    services = apprise.Apprise()
    for number, url in enumerate(urls, 1):
        if not services.add(url):
            raise InputError(
                f"Apprise cannot use notice URL {number} of {len(urls)}; check its scheme and parts"
            )

    async def send(notice: Notice) -> None:
        subject, body = message(notice, details)
        plain = apprise.NotifyFormat.TEXT
        if not await asyncio.to_thread(services.notify, body, subject, body_format=plain):
            raise ParleyError("a service refused the message, or could not be reached")

    return send


def message(notice: Notice, details: bool) -> tuple[str, str]:
    """The subject, which holds nobody's text, and the body, with one line for each fact."""
    event = str(notice["event"])
    subject, lines = _SUBJECTS.get(event, "Your daemon needs you"), []
    for key, label in (_FIELDS | _DETAILS if details else _FIELDS).items():
        if value := notice.get(key):
            text = "".join(char if char.isprintable() else " " for char in clip(str(value), 500))
            lines.append(f"{label}: {text}")
    if event in ("waiting", "reminder"):
        deadline = datetime.fromisoformat(str(notice["deadline"])).replace(microsecond=0)
        lines += [f"Answer by: {spell_time(deadline.astimezone())}", "See `parley inbox`."]
    elif event == "change_waits":
        lines.append("See it with `parley group adopt`, which asks before it accepts.")
    else:
        lines.append("See `parley history`, and your daemon's log.")
    return f"Parley: {subject}", "\n".join(lines)
