"""What an owner has reserved and spent of its sheets' budgets.

A share is reserved in the transaction that reads what is left, and before the ballot is saved. So
neither a second process nor a crash can let a ballot accept more than was left. While a decision
is open, its share counts in every period in which it could be agreed.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import MAX_PREC, Context, Decimal
from functools import reduce
from itertools import compress

import msgspec

from parley.owner.periods import periods
from parley.protocol.choice.budgets import Budget
from parley.protocol.choice.options import Options
from parley.protocol.choice.sheets import Sheet
from parley.protocol.group.topics import topic_key
from parley.protocol.messages.proposals import VerifiedProposal
from parley.runtime.database import NotSaved, transaction
from parley.runtime.recent import Recent

# Amounts are decimal text, since SQLite's own numbers would round.
SCHEMA = """
CREATE TABLE reserved (
    id TEXT PRIMARY KEY,
    topic TEXT NOT NULL,
    amount TEXT NOT NULL,
    first INTEGER NOT NULL,  -- when it can be agreed, by the broker's clock
    last INTEGER NOT NULL,
    used TEXT,  -- by other decisions, when it was reserved
    proposal BLOB NOT NULL,  -- its digest
    amounts BLOB NOT NULL  -- of every option, since the sheet may change before the outcome
);
CREATE TABLE settled (  -- only ever added to
    id TEXT NOT NULL,
    topic TEXT NOT NULL,
    amount TEXT NOT NULL,  -- 0 without agreement
    time INTEGER NOT NULL,
    used TEXT,
    proposal BLOB NOT NULL
);
CREATE INDEX settled_ids ON settled (id)
"""
Amounts = Sequence[Decimal | None]

_ZERO = Decimal(0)
_EXACT = Context(prec=MAX_PREC)
_IN_ACCOUNT = "topic = coalesce(:topic, topic)"


@dataclass(frozen=True)
class Account:
    """One sheet's budget, and the decisions that draw on it."""

    sheet: Sheet
    budget: Budget
    topic: str | None  # None if the sheet serves every topic

    @classmethod
    def of(cls, sheet: object, topic: str | None, *, by_topic: bool) -> "Account | None":
        if not isinstance(sheet, Sheet) or sheet.budget is None:
            return None
        return cls(sheet, sheet.budget, topic_key(topic) if by_topic else None)

    def amounts(self, options: Options) -> Amounts:
        """A negative amount counts as nothing, or a proposer could use one to raise the limit."""
        amounts = self.sheet.amounts(self.budget.attr, options)
        return [_ZERO if amount is not None and amount < 0 else amount for amount in amounts]

    def periods(self, first: int, last: int) -> Iterator[tuple[int, int]]:
        return periods(self.budget.per, self.sheet.zone, first, last)


@dataclass(frozen=True)
class Charge:
    """A budget's judgement of one decision's options."""

    budget: Budget
    amounts: Amounts
    used: Decimal  # by other decisions

    @property
    def left(self) -> Decimal:
        return max(_EXACT.subtract(self.budget.limit, self.used), _ZERO)

    @property
    def can_judge(self) -> bool:
        """Whether any option has an amount."""
        return any(amount is not None for amount in self.amounts)

    def answers(self) -> list[bool | None]:
        """Whether each option fits, and None where its amount cannot be read."""
        left = self.left
        return [None if amount is None else amount <= left for amount in self.amounts]

    def narrow(self, acceptable: Sequence[bool]) -> list[bool]:
        return [ok and bool(fits) for ok, fits in zip(acceptable, self.answers(), strict=True)]

    def red_line(self) -> str:
        attr, limit, per = self.budget.attr, self.budget.limit, self.budget.per
        return f"budget for {attr} ({_show(self.left)} left of {_show(limit)} a {per})"

    def summary(self, acceptable: Sequence[bool]) -> str:
        """What it does to a ballot that would otherwise accept these options."""
        kept = self.narrow(acceptable)
        struck, share = len(kept) - self.answers().count(True), dearest(self.amounts, kept)
        strikes = f"strikes {struck:,} of {len(kept):,} options and " if struck else ""
        return f"the {self.red_line()} {strikes}reserves {_show(share)}"


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._totals: Recent[tuple[int, Decimal]] = Recent(1_000)  # up to a row of `settled`

    def charge(
        self, account: Account, proposal: VerifiedProposal, amounts: Amounts, now: int
    ) -> Charge:
        """As things stand. It reserves nothing."""
        query = (
            f"SELECT amount FROM reserved WHERE {_IN_ACCOUNT}"
            " AND id != :id AND first < :end AND last >= :start"
        )
        used = _ZERO
        for start, end in account.periods(now, proposal.body.deadline):
            wanted = {"topic": account.topic, "id": proposal.id, "start": start, "end": end}
            # In this order, a share that another process settles meanwhile is never missed.
            reserved = _total(self._database.execute(query, wanted).fetchall())
            used = max(used, _EXACT.add(reserved, self._agreed(account.topic, start, end)))
        return Charge(account.budget, amounts, used)

    def reserve(
        self,
        account: Account,
        proposal: VerifiedProposal,
        amounts: Amounts,
        acceptable: Sequence[bool],
        now: int,
    ) -> Charge:
        """Set aside the dearest of the acceptable options that fit. Accept no others."""
        with self._saving():
            charge = self.charge(account, proposal, amounts, now)
            query = "SELECT 1 FROM settled WHERE id = ? AND proposal = ?"
            if not self._database.execute(query, (proposal.id, proposal.digest)).fetchone():
                self._put(proposal, amounts, charge.narrow(acceptable), now, charge.used)
        return charge

    def recover(
        self, proposal: VerifiedProposal, amounts: Amounts, accepted: Sequence[bool]
    ) -> None:
        """The share of a ballot that is signed already, whether or not it fits."""
        with self._saving():
            if not self.counts(proposal.id):
                self._put(proposal, amounts, accepted, proposal.time, None)

    def settle(self, id: str, proposal: bytes, winner: int | None, closed: int) -> None:
        """Spend the winner's amount in place of the share, or with no winner free the share."""
        with self._saving():
            query = "SELECT amounts FROM reserved WHERE id = ? AND proposal = ?"
            if row := self._database.execute(query, (id, proposal)).fetchone():
                amount = None if winner is None else msgspec.json.decode(row[0])[winner]
                self._close(id, amount or "0", closed)

    def settle_unseen(self, id: str, *, agreed: bool) -> None:
        """For an outcome whose winner was lost in a restore: all of the share is spent, or none."""
        with self._saving():
            # If it is settled already, this share is that of a retry, which is void.
            self._close(id, None if agreed and not self._is_settled(id) else "0", None)

    def is_reserved(self, id: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM reserved WHERE id = ?", (id,)).fetchone())

    def counts(self, id: str) -> bool:
        return self._is_settled(id) or self.is_reserved(id)

    def reserved_since(self, account: Account, time: int) -> list[str]:
        query = f"SELECT id FROM reserved WHERE {_IN_ACCOUNT} AND last >= :time AND amount != '0'"
        rows = self._database.execute(query, {"topic": account.topic, "time": time})
        return [id for (id,) in rows]

    def uncounted_since(self, account: Account, time: int) -> list[str]:
        """The decisions that were answered with no share, as before the sheet had a budget."""
        rows = self._database.execute(
            "SELECT id, topic FROM decisions WHERE state = 'answered' AND deadline >= ?1"
            " AND id NOT LIKE '%~%' AND id NOT IN (SELECT id FROM reserved)"
            " AND id NOT IN (SELECT id FROM settled)"
            " UNION ALL SELECT id, topic FROM pruned WHERE answered_until >= ?1"
            " AND id NOT IN (SELECT id FROM reserved) AND id NOT IN (SELECT id FROM settled)",
            (time,),
        )
        return [id for id, topic in rows if account.topic in (None, topic_key(topic))]

    def used_before(self, id: str) -> Decimal | None:
        """What other decisions had used when this one was answered."""
        query = "SELECT used FROM settled WHERE id = ?1 UNION ALL SELECT used FROM reserved"
        rows = self._database.execute(f"{query} WHERE id = ?1", (id,)).fetchall()
        return Decimal(rows[-1][0]) if rows and rows[-1][0] else None

    def _is_settled(self, id: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM settled WHERE id = ?", (id,)).fetchone())

    def _put(
        self,
        proposal: VerifiedProposal,
        amounts: Amounts,
        accepted: Sequence[bool],
        first: int,
        used: Decimal | None,
    ) -> None:
        """A share never shrinks, since an earlier ballot for this id may be the one that counts."""
        share, last = dearest(amounts, accepted), proposal.body.deadline
        query = "SELECT amount, first, last FROM reserved WHERE id = ?"
        if was := self._database.execute(query, (proposal.id,)).fetchone():
            share, first, last = max(share, Decimal(was[0])), min(first, was[1]), max(last, was[2])
        row = (proposal.id, topic_key(proposal.body.topic), str(share), first, max(first, last))
        self._database.execute(
            "REPLACE INTO reserved VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *row,
                None if used is None else str(used),
                proposal.digest,
                msgspec.json.encode(amounts),
            ),
        )

    def _close(self, id: str, amount: str | None, closed: int | None) -> None:
        """The time is the coordinator's word, so it is kept to the periods that made room."""
        self._database.execute(
            "INSERT INTO settled SELECT id, topic, coalesce(?, amount),"
            " max(first, min(last, coalesce(?, first))), used, proposal"
            " FROM reserved WHERE id = ?",
            (amount, closed, id),
        )
        self._database.execute("DELETE FROM reserved WHERE id = ?", (id,))

    def _agreed(self, topic: str | None, start: int, end: int) -> Decimal:
        """A running total, so that a decision's cost does not grow with the period's history."""
        key = repr((topic, start, end))
        seen, total = self._totals.get(key) or (0, _ZERO)
        (newest,) = self._database.execute("SELECT coalesce(max(rowid), 0) FROM settled").fetchone()
        rows = self._database.execute(
            f"SELECT amount FROM settled WHERE rowid > :seen AND rowid <= :newest AND {_IN_ACCOUNT}"
            " AND time >= :start AND time < :end",
            {"seen": seen, "newest": newest, "topic": topic, "start": start, "end": end},
        )
        total = _EXACT.add(total, _total(rows.fetchall()))
        self._totals.put(key, (newest, total))
        return total

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            with transaction(self._database):
                yield
        except sqlite3.Error as error:
            raise NotSaved(f"cannot save to the database: {error}") from None


def dearest(amounts: Amounts, accepted: Sequence[bool]) -> Decimal:
    return max(filter(None, compress(amounts, accepted)), default=_ZERO)


def _total(rows: list[tuple[str]]) -> Decimal:
    return reduce(_EXACT.add, (Decimal(amount) for (amount,) in rows), _ZERO)


def _show(amount: Decimal) -> str:
    return f"{amount.normalize(_EXACT):,f}"
