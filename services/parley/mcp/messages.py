"""Lines of bytes to JSON-RPC messages, and back."""

import json
from contextlib import suppress
from typing import NoReturn

from mcp import types
from parley.files import unique_keys
from parley.protocol.errors import InputError
from parley.protocol.limits import MIB

MAX_LINE_BYTES = 8 * MIB
DEFAULT_VERSION = "2025-06-18"


class Refusal(Exception):
    """A line that the server never sees, with the reply that it gets."""

    def __init__(self, code: int, cause: str, id: types.RequestId | None = None) -> None:
        super().__init__(cause)
        error = types.ErrorData(code=code, message=cause)
        self.reply = types.JSONRPCError(jsonrpc="2.0", id=id, error=error)


def decode(line: bytes) -> tuple[types.JSONRPCMessage | None, InputError | None]:
    """The message, or None for one to ignore; and a fault for its tool to report, if any."""
    if len(line.removesuffix(b"\n")) > MAX_LINE_BYTES:
        raise Refusal(types.PARSE_ERROR, f"the line is past the limit of {MAX_LINE_BYTES:,} bytes")
    if line.isspace():
        return None, None
    document, fault = _parse(line)
    if not isinstance(document, dict):
        raise Refusal(types.INVALID_REQUEST, "expected one JSON-RPC object on the line")
    if "method" not in document and ("result" in document or "error" in document):
        return _response(document, fault), None
    if "method" in document and "id" not in document:
        return _notification(document), None
    request = _request(document)
    if fault and request.method != "tools/call":
        raise Refusal(types.INVALID_REQUEST, str(fault), request.id)
    if request.method == "initialize":
        request.params = handshake(request.params or {})
    return request, fault


def encode(message: types.JSONRPCMessage) -> bytes:
    try:
        text = message.model_dump_json(by_alias=True, exclude_unset=True)
    except ValueError:
        # An error quotes a lone surrogate, which strict hosts cannot read even when escaped.
        text = json.dumps(message.model_dump(by_alias=True, exclude_unset=True), ensure_ascii=False)
    return text.encode(errors="replace") + b"\n"


def handshake(given: dict[str, object]) -> dict[str, object]:
    """The parameters of `initialize`, with whatever the client left out."""
    defaults = {
        "protocolVersion": DEFAULT_VERSION,
        "capabilities": {},
        "clientInfo": {"name": "unnamed", "version": "0"},
    }
    return {**defaults, **given}


def _parse(line: bytes) -> tuple[object, InputError | None]:
    try:
        text = line.decode("utf-8-sig")
        try:
            return json.loads(text, object_pairs_hook=unique_keys, parse_constant=_not_json), None
        except InputError as repeated_key:
            # Read on for the id: the request must be answered, but never run.
            return json.loads(text, parse_constant=_not_json), repeated_key
    except (ValueError, RecursionError) as error:
        raise Refusal(types.PARSE_ERROR, f"not valid JSON: {error}") from None


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a JSON number")


def _notification(document: dict[str, object]) -> types.JSONRPCNotification | None:
    try:
        return types.JSONRPCNotification.model_validate(document)
    except ValueError:
        return None  # a notification gets no reply, not even an error


def _response(document: dict[str, object], fault: InputError | None) -> types.JSONRPCMessage | None:
    """One that is malformed or ambiguous ends its question as an error."""
    if type(id := document.get("id")) is not int:  # as all of this server's ids are
        return None
    if fault is None and "error" not in document:
        with suppress(ValueError):
            return types.JSONRPCResponse.model_validate(document)
    return no_answer(id)


def no_answer(id: types.RequestId) -> types.JSONRPCError:
    return Refusal(types.INVALID_REQUEST, "the host gave no answer", id).reply


def _request(document: dict[str, object]) -> types.JSONRPCRequest:
    id = document.get("id")
    if not (type(id) is int or (type(id) is str and id.encode(errors="replace").decode() == id)):
        raise Refusal(types.INVALID_REQUEST, "a request needs an id: an integer or Unicode text")
    try:
        return types.JSONRPCRequest.model_validate(document)
    except ValueError:
        cause = 'a request needs "jsonrpc": "2.0", a method, and an object for any params'
        raise Refusal(types.INVALID_REQUEST, cause, id) from None
