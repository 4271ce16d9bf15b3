"""The size of the largest job that Parley accepts."""

from parley.protocol.errors import LimitError

MIB = 1024 * 1024

MAX_OPTIONS = 250_000
MAX_OWNERS = 200
MAX_VERDICTS = 1_000_000
MAX_DEPTH = 16
MAX_LIST_VALUES = 10_000
MAX_CONDITION_DEPTH = 8
MAX_DEFINITIONS = 100
MAX_FORMULA_PARTS = 200
MAX_PROPOSAL_BYTES = 4 * MIB
MAX_MESSAGE_BYTES = 8 * MIB
MAX_DEADLINE_SECONDS = 30 * 24 * 3600
MAX_NAME_LENGTH = 200
MAX_TITLE_LENGTH = 1_000


def require_within(count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what` (a plural, such as "options") when it is past `limit`."""
    if count > limit:
        raise LimitError(f"{count:,} {what} is past the limit of {limit:,}")


def require_decidable(options: int, owners: int) -> None:
    require_within(options, MAX_OPTIONS, "options")
    require_within(owners, MAX_OWNERS, "owners")
    require_within(options * owners, MAX_VERDICTS, "verdicts (options x owners)")
