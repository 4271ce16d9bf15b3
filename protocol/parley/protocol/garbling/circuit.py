"""Which circuit a decision uses, and how large it may be."""

from dataclasses import dataclass

from msgspec import Struct

from parley.protocol.choice.rules import Rule
from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MAX_OWNERS, MIB, require_within

# Owners must garble byte for byte alike, so any change to a circuit needs a new version.
VERSION = "half-gates/1"

MAX_OPTIONS: dict[Rule, int] = {"egalitarian": 1_000, "ranked": 500}
MAX_VERDICTS = 10_000
RULES = tuple(MAX_OPTIONS)

# The limits above keep every circuit within these two.
MAX_GATES = 4_500_000
MAX_SHARE_BYTES = 7 * MIB

LABEL_BYTES = 16
HASH_BYTES = 32


@dataclass(frozen=True)
class Circuit:
    """A rule at one size. Making one checks the limits."""

    rule: Rule
    options: int
    owners: int

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise InputError(
                f"a blind group decides by {' or '.join(RULES)}: {self.rule} needs a sealed group"
            )
        if self.options < 1 or self.owners < 1:
            raise InputError("a decision needs at least one option and one owner")
        require_within(self.owners, MAX_OWNERS, "owners")
        for count, limit, what in (
            (self.options, MAX_OPTIONS[self.rule], f"options under {self.rule}"),
            (self.options * self.owners, MAX_VERDICTS, "verdicts (options x owners)"),
        ):
            if count > limit:
                raise LimitError(
                    f"{count:,} {what} is past a blind group's limit of {limit:,}; "
                    "a sealed group takes more"
                )

    @property
    def index_bits(self) -> int:
        """The width of the winner's index, and so of the mask."""
        return (self.options - 1).bit_length()


class Share(Struct, frozen=True, forbid_unknown_fields=True):
    """What one owner gives the evaluator. With the seed, it shows that owner's verdicts."""

    slice: bytes  # its part of the tables
    labels: bytes  # one label for each of its input wires
    commitments: bytes  # for each of those wires, the commitment to the other label

    def __repr__(self) -> str:
        return "Share(...)"
