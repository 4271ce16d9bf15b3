"""A proposal as its person sees it before it is sent."""

import os
from dataclasses import dataclass, field
from typing import Self

from parley.client.client import Client
from parley.protocol.choice.options import Options
from parley.protocol.group.topics import option_readers
from parley.protocol.messages.proposals import Question, VerifiedProposal, make_proposal


@dataclass(frozen=True)
class Prepared:
    """It has passed every check that needs no owner. Sending it twice makes one decision."""

    question: Question
    timeout: float
    proposal: VerifiedProposal  # as it would be; this one never leaves the process
    readers: list[str]  # of the options, besides the proposer
    retry_key: str = field(default_factory=lambda: os.urandom(16).hex())

    @classmethod
    async def of(
        cls,
        client: Client,
        title: str,
        options: Options,
        timeout: float,
        *,
        topic: str | None = None,
        after: str | None = None,
    ) -> Self:
        question = Question(title, options, await client.topic_of_round(topic, after), after)
        identity, now = client.membership.identity(), client.membership.now()
        proposal = make_proposal(identity, question, os.urandom(32), now, timeout, os.urandom)
        readers = option_readers(identity.roster, question.topic, identity.name)
        return cls(question, timeout, proposal, readers)

    def is_current(self, client: Client) -> bool:
        """False once the group has changed, so that others might read it than were shown."""
        identity, topic = client.membership.identity(), self.question.topic
        terms = identity.roster.terms(self.proposal.body.topic, identity.name)
        readers = option_readers(identity.roster, topic, identity.name)
        return (terms, readers) == (self.proposal.body.terms, self.readers)

    async def send(self, client: Client) -> str:
        asked = self.question
        return await client.propose(
            asked.title,
            asked.options,
            self.timeout,
            id=self.retry_key,
            topic=asked.topic,
            after=asked.after,
        )
