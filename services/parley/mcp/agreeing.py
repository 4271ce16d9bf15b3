"""Keeps an assistant's draft, and carries it out if the host can ask the person and they agree."""

from contextlib import suppress
from typing import Literal

from msgspec import Struct

from parley.client.drafts import Drafts
from parley.files.drafts import Draft
from parley.mcp.host import Host
from parley.protocol.errors import InputError


class Drafted(Struct, omit_defaults=True):
    status: Literal["done", "waiting", "discarded"]
    advice: str
    draft: str | None = None
    decision: str | None = None


async def put_to_person(drafts: Drafts, draft: Draft, host: Host) -> Drafted:
    review = await drafts.add(draft)
    reply = await host.ask("\n".join(review.lines()), review.action, review.id + review.digest)
    if reply == "yes":
        done = await drafts.accept(review.id, review.digest)
        return Drafted("done", f"The person agreed. {done.message}", decision=done.decision)
    if reply == "no":
        with suppress(InputError):  # they may have done so in the console meanwhile
            drafts.discard(review.id)
        return Drafted("discarded", "The person said no. Ask them what to change.")
    advice = (
        "Nothing has taken effect. Tell the person to look under Drafts in `parley ui`, or to run"
        f" `parley drafts accept {review.id}` with their --data. Never do that for them."
    )
    return Drafted("waiting", advice, review.id)
