"""Failures that a role must tell apart, because they decide who is blamed or whether to try again.

Any other `CheckFailed` is final, and its `culprit` is right wherever it is found.
"""

from parley.protocol.errors import CheckFailed, InputError, ParleyError


class NewerVersion(ParleyError):
    """Not a failed check: it blames nobody, and the message is kept until Parley is upgraded."""

    def __init__(self, what: str, version: int) -> None:
        super().__init__(
            f"{what} has format version {version}, which this Parley cannot read; upgrade Parley"
        )


class UnknownDecision(InputError):
    """The proposal's slot is empty."""


class UnknownKey(CheckFailed):
    """The key is not in this member's group file. Try again for a while: the file may be behind."""


class NotARecipient(CheckFailed):
    """The message is for other members, which is usual for one that takes no part."""

    def __init__(self, what: str) -> None:
        super().__init__("not_a_recipient", f"{what} is not encrypted to this member")


class LostKey(CheckFailed):
    """This member's own key file is at fault, so it must not hold the failure against anyone."""


class Mismatch(CheckFailed):
    """Parts that nobody signed together do not fit. In a saved file, any holder can cause that."""


class RedLineCrossed(CheckFailed):
    """Only the owner's own verdicts show it."""


class BrokenDeadline(CheckFailed):
    """It rests on the broker's timestamps, so no saved file can show it."""
