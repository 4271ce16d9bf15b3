"""The host during one call: it takes progress, and may put a question to the person.

Up to 2025-11-25 the server sends the question and waits. From 2026-07-28 it ends the call with the
question, and the host repeats the call with the answer, so the tool runs again from its start.
"""

import secrets
from typing import Literal

from mcp import MCPError, types
from mcp.server import ServerRequestContext

Reply = Literal["yes", "no", "none"]

_FIRST_STATELESS = "2026-07-28"
_FIELD = "agree"


class InputRequired(Exception):
    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Host:
    def __init__(
        self,
        context: ServerRequestContext,
        params: types.CallToolRequestParams,
        asked: dict[str, str],
    ) -> None:
        """`asked` outlives the call. It has a token for each subject whose question is open."""
        self._context, self._params, self._asked = context, params, asked
        self.progress = context.session.report_progress

    async def ask(self, message: str, action: str, subject: str) -> Reply:
        """An answer counts once, and only for the `subject` that the question was about."""
        session = self._context.session
        able = session.client_capabilities.elicitation if session.client_capabilities else None
        if able is None or (able.form is None and able.url is not None):
            return "none"
        # A box to tick, since a host may submit a form that has no field without showing it.
        box = {"type": "boolean", "title": action, "default": False}
        schema = {"type": "object", "properties": {_FIELD: box}, "required": [_FIELD]}
        if session.protocol_version < _FIRST_STATELESS:
            try:
                return _reply(await session.elicit_form(message, schema, self._context.request_id))
            except (MCPError, ValueError):
                return "none"
        token = self._asked.pop(subject, None)
        answer = (self._params.input_responses or {}).get(_FIELD)
        if token and token == self._params.request_state and answer:
            return _reply(answer)
        token = self._asked[subject] = secrets.token_urlsafe()
        form = types.ElicitRequestFormParams(message=message, requested_schema=schema)
        requests: types.InputRequests = {_FIELD: types.ElicitRequest(params=form)}
        raise InputRequired(types.InputRequiredResult(input_requests=requests, request_state=token))


def _reply(answer: object) -> Reply:
    if not isinstance(answer, types.ElicitResult):
        return "none"
    if answer.action == "accept" and (answer.content or {}).get(_FIELD) is True:
        return "yes"
    return "no" if answer.action == "decline" else "none"
