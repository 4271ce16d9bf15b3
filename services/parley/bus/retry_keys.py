"""The header in which a proposal carries its proposer's sealed retry key."""

import os
from base64 import b64decode, b64encode

from parley.bus.link import parse_headers
from parley.bus.stored import Stored
from parley.protocol.group.identity import Identity
from parley.protocol.messages.retry_keys import open_retry_key, seal_retry_key

_HEADER = "Parley-Retry-Key"


def retry_key_headers(identity: Identity, retry_key: str | None) -> dict[str, str] | None:
    if retry_key is None:
        return None
    return {_HEADER: b64encode(seal_retry_key(identity.keys, retry_key, os.urandom)).decode()}


def retry_key_of(identity: Identity, proposal: Stored) -> str | None:
    try:
        note = b64decode(parse_headers(proposal.head)[_HEADER])
    except (KeyError, ValueError):
        return None
    return open_retry_key(identity, note, proposal.id)
