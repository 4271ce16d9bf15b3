"""Each role as the services play it, around the real `Decision`. All are honest but a spoiler."""

from parley.protocol.choice.options import Options
from parley.protocol.decision.methods import method_of
from parley.protocol.decision.procedure import Decision
from parley.protocol.decision.slots import PROPOSAL, NextSeed, Publish, Slot, Stamp, Wait
from parley.protocol.messages import ballots, proposals
from parley.protocol.messages.attestations import make_confirmation
from rigs.simulation.world import Lost, Process, Signal

_RETRY = 1000
_SPOILERS = {"ballot": "spoils", "seed": "spoils the seed"}


class Driver:
    """`parley.bus.driver` in simulated time."""

    def __init__(self, member, task, **given):
        self._member, world = member, member.world
        group, random = member.identity.group, world.random.randbytes
        self.decision = Decision(member.id, group, random=random, task=task, **given)
        self.news, self.done, self._free = Signal(world), Signal(world), Signal(world)
        self._free.set()

    def offer(self, stored):
        self.decision.slots.receive(stored.slot, stored)
        self.news.set()

    def run(self):
        while not self._free.is_set:
            yield self._free, _RETRY
        self._free.is_set = False
        try:
            while (want := self._next()) is not None and not isinstance(want, Wait):
                yield from self._do(want)
            return want
        finally:
            self._free.set()

    def _next(self):
        member, decision = self._member, self.decision
        self.news.is_set = False
        want = decision.next(member.identity, member.clock())
        shown = want.slot if isinstance(want, Publish) else want
        member.world.note(member.name, decision.task, decision.state, shown)
        for slot, fault in decision.ignored:
            if member.world.plan.conduct.get(slot.member) != _SPOILERS.get(slot.kind, ""):
                raise fault
        if want is None:
            self.done.set()
        return want

    def _do(self, want):
        broker, slots = self._member.broker, self.decision.slots
        if isinstance(want, Stamp):
            slots.stamped((yield from broker.stamp()))
        elif isinstance(want, Publish):
            slots.published(want, (yield from broker.store(want.slot, want.message)))
        elif isinstance(want, NextSeed):
            yield round(want.after * 1000)
            slots.scanned((yield from broker.next_seed(want.seq)))
        elif not (want.after and (yield self.news, round(want.after * 1000))):
            slots.answer(want, (yield from broker.read(want.slots)))


class Member(Process):
    def __init__(self, world, identity, broker, id):
        super().__init__(world, identity)
        self.broker, self.id = broker, id
        self.finished = None  # the `Decision` of its task, once that has ended


class Worker(Member):
    def on_proposal(self, stored, deliveries):
        driver = self._driver(stored)
        if deliveries == 1 and (yield driver.done, 500):
            return None
        while True:
            driver.decision.slots.look_again()
            if (wait := (yield from driver.run())) is None:
                return None
            if (remaining := wait.until - self.clock()) > 1500:
                return remaining - 1000
            yield driver.done, max(remaining, 10)

    def on_ballot(self, stored, _):
        yield from self._driver(stored).run()

    def _driver(self, stored):
        if "driver" not in self.memory:
            self.memory["driver"] = Driver(self, "close")
        driver = self.memory["driver"]
        if stored.slot.kind == "ballot" or driver.decision.proposal is None:
            driver.offer(stored)
        return driver


class Owner(Member):
    ballot = None

    def on_proposal(self, stored, _):
        me, random, plan = self.identity, self.world.random, self.world.plan
        conduct, slot = plan.conduct[self.name], Slot("ballot", self.name)
        proposal = proposals.open_proposal(me, self.id, stored.data, stored.time)
        if conduct == "silent":
            return
        if isinstance(proposal, proposals.InvalidProposal):
            conduct = "declines"
        if conduct in ("late", "borderline"):
            offset = random.randint(1, 2000) if conduct == "late" else random.randint(-60, 5)
            yield max(proposal.body.deadline + offset - self.world.now, 0)
        else:
            yield random.randint(0, plan.slowest_answer)
        if conduct == "spoils":
            yield from self.broker.store(slot, b"no ballot")
            return
        if conduct == "spoils the seed":
            yield from self._spoil_seed()
        if conduct == "declines":
            self.ballot = self.ballot or ballots.make_decline(me, proposal)
        elif self.ballot is None:
            yield from self._cast(proposal)
        yield from self.broker.store(slot, ballots.seal_ballot(me, self.ballot, random.randbytes))

    def _cast(self, proposal):
        world, method = self.world, method_of(proposal.roster.mode)
        found = (driver := Driver(self, "seed", proposal=proposal)).decision
        if method.needs_seed and (yield from driver.run()):
            raise Lost
        verdicts, random = world.plan.verdicts[self.name], world.random.randbytes
        # Another delivery of the proposal may have saved a ballot meanwhile.
        self.ballot = (
            self.ballot
            or found.own
            or method.cast(self.identity, proposal, verdicts, found.seed, random)
        )

    def _spoil_seed(self):
        """Only if a rival will draw one, since it then has no slot for a seed of its own."""
        if self.ballot is None and "votes" in self.world.plan.conduct.values():
            yield from self.broker.store(Slot("seed", self.name), b"no seed")

    def on_receipt(self, stored, _):
        has_lost_its_database = self.world.random.random() < 0.2
        driver = Driver(self, "review", own=None if has_lost_its_database else self.ballot)
        driver.offer(stored)
        if (yield from driver.run()):
            return _RETRY
        self.finished = driver.decision


class Auditor(Member):
    confirmation = None

    def on_proposal(self, stored, _):
        yield 0
        proposal = proposals.open_proposal(self.identity, self.id, stored.data, stored.time)
        if isinstance(proposal, proposals.VerifiedProposal):
            self.memory["proposal"] = proposal

    def on_receipt(self, stored, _):
        if self.confirmation is None:
            driver = Driver(self, "audit", proposal=self.memory.pop("proposal", None))
            driver.offer(stored)
            if (yield from driver.run()):
                return _RETRY
            self.finished = driver.decision
            self.confirmation = make_confirmation(self.identity, self.finished.receipt, None)
        yield from self.broker.store(Slot("confirm", self.name), self.confirmation)


class Follower(Member):
    """A client that waits for the outcome, and is started again if it dies."""

    def on_proposal(self, *_):
        yield self.world.random.choice((0, self.world.random.randint(0, 3000)))
        yield from self._follow(Driver(self, "follow"))

    def on_news(self, stored):
        if driver := self.memory.get("driver"):
            driver.offer(stored)

    def _follow(self, driver):
        self.memory["driver"], decision, pause = driver, driver.decision, 250
        # With no auditor, a member that has only the audit record can learn no more.
        while (yield from driver.run()) and (self.world.plan.auditors or not decision.record):
            if not (yield driver.news, pause):
                pause = min(2 * pause, 2000)
                decision.slots.look_again()
        self.finished = decision


class Proposer(Follower):
    def __init__(self, world, identity, broker):
        super().__init__(world, identity, broker, None)
        random, (row, *_) = world.random.randbytes, world.plan.verdicts.values()
        options = Options.parse([{"number": number} for number in range(len(row))])
        question = proposals.Question("A question", options)
        self.proposal = proposals.make_proposal(
            identity, question, random(32), self.clock(), world.plan.timeout, random
        )
        self.id = self.proposal.id

    def propose(self, result=Lost):
        if result is Lost:
            self.start(self._decide(), lambda result: self.world.at(250, self.propose, result))

    def _decide(self):
        driver = self.memory["driver"] = Driver(self, "follow", proposal=self.proposal)
        driver.decision.slots.expect_news(self.identity.roster.auditors)
        data = proposals.seal_proposal(self.identity, self.proposal, self.world.random.randbytes)
        if earlier := (yield from self.broker.store(PROPOSAL, data)):
            (driver := Driver(self, "follow")).offer(earlier)
        yield from self._follow(driver)
