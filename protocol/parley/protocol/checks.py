"""One line of a verification report."""

from typing import Literal, Self

from msgspec import Struct

from parley.protocol.errors import CheckFailed


class Check(Struct, frozen=True, omit_defaults=True):
    name: str
    state: Literal["passed", "failed", "skipped"]
    detail: str
    culprit: str | None = None

    @classmethod
    def failed(cls, error: CheckFailed) -> Self:
        return cls(error.code, "failed", error.detail, error.culprit)
