"""A cache that forgets what was used longest ago, so that a daemon's memory stays flat."""

from collections import OrderedDict
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    def __init__(self, capacity: int) -> None:
        """Values' weights add up to at most `capacity`, but the newest is always kept."""
        self._room = capacity
        self._entries: OrderedDict[str, tuple[Value, int]] = OrderedDict()

    def get(self, key: str) -> Value | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: str, value: Value, weight: int = 1) -> None:
        self.pop(key)
        self._entries[key] = (value, weight)
        self._room -= weight
        while self._room < 0 and len(self._entries) > 1:
            self.pop(next(iter(self._entries)))

    def pop(self, key: str) -> Value | None:
        value, weight = self._entries.pop(key, (None, 0))
        self._room += weight
        return value
