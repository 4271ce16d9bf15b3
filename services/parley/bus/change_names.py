"""The stream that carries a hosted group's changes: its subjects, and who may use them."""

from collections.abc import Collection

from parley.bus.names import Names
from parley.protocol.group.roster import Role
from parley.protocol.limits import MIB


class ChangeNames:
    def __init__(self, names: Names) -> None:
        self._names = names
        self.stream = f"parley-{names.group_id}-change"
        self.offer = self.change("offer")
        self.announcements = f"{names.root}.stored.change.>"

    def change(self, base: str) -> str:
        return f"{self._names.root}.change.{base}"

    def acceptance(self, member: str | None) -> str:
        return f"{self._names.root}.accept.{self._token(member)}"

    def card(self, member: str | None) -> str:
        return f"{self._names.root}.card.{self._token(member)}"

    def api(self, operation: str) -> str:
        return f"{self._names.api_prefix}.{operation}.{self.stream}"

    def may_publish(self, member: str, roles: Collection[Role]) -> list[str]:
        subjects = [self.api("STREAM.INFO"), self.api("STREAM.MSG.GET"), self.card(member)]
        if "coordinator" in roles:  # the host, who accepts for its auditor too
            return [*subjects, self.change("*"), self.acceptance(None)]
        return [*subjects, self.acceptance(member)]

    def config(self) -> dict[str, object]:
        """Each subject keeps only its newest message, so no member can fill the stream."""
        return {
            "name": self.stream,
            "subjects": [self.change("*"), self.acceptance(None), self.card(None)],
            "storage": "file",
            "retention": "limits",
            "max_msgs_per_subject": 1,
            "deny_delete": True,
            "deny_purge": True,
            "max_msg_size": MIB,
            "republish": {"src": self.change(">"), "dest": self.announcements},
        }

    def _token(self, member: str | None) -> str:
        return "*" if member is None else self._names.token(member)
