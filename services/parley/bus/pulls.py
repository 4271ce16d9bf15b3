"""What a pull request asks for. It asks for less where the broker refuses it, or else says why."""

import msgspec

from parley.bus.link import Frame
from parley.bus.names import Consumer
from parley.protocol.limits import MAX_MESSAGE_BYTES
from parley.runtime.logs import Complaint, log

BATCH = 64
EXPIRES = 1.0
RENEW_AFTER = 0.7  # so that the broker has the next request before the last one expires

_LIMITS = {"MaxRequestBatch": "batch", "MaxRequestMaxBytes": "max_bytes"}
_LIMITS |= {"MaxRequestExpires": "expires"}
_TOO_LARGE = "Message Size Exceeds MaxBytes"
_ROUTINE = ("Batch Completed", "Leadership Change", "Server Shutdown")
_PATIENCE = 5  # pulls in a row that get no answer
_GONE = "the consumer does not answer; if it was deleted, restart or provision the broker"


class PullRequests:
    """Writes one consumer's pull requests, and learns from how each of them ends."""

    def __init__(self, consumer: Consumer, *, wait: bool, batch: int = BATCH) -> None:
        self._names = {"stream": consumer.stream, "consumer": consumer.name}
        self._terms = {"batch": batch, "max_bytes": MAX_MESSAGE_BYTES}
        self._terms |= {"expires": int(EXPIRES * 1e9)} if wait else {"no_wait": True}
        self._one_of_any_size = False
        self._unanswered = 0
        self.refusal = Complaint("error", "pull_refused", **self._names)

    def next(self) -> tuple[int, bytes]:
        """How many messages the request asks for, and its body."""
        terms = self._terms
        if self._one_of_any_size:
            terms, self._one_of_any_size = terms | {"batch": 1, "max_bytes": 0}, False
        return terms["batch"], msgspec.json.encode(terms)

    def sent(self) -> None:
        if self._unanswered >= _PATIENCE:
            self.refusal.tell(_GONE)
        self._unanswered += 1

    def served(self) -> None:
        self._unanswered = 0
        if self.refusal.cause:
            self.refusal.cause = ""
            log().info("pull_resumed", **self._names)

    def ended(self, frame: Frame, *, empty: bool) -> bool:
        """Take in the status that ends a pull. True if the next one may follow at once."""
        why = frame.head.partition(b"\r\n")[0][13:].decode(errors="replace")
        if frame.status == b"503":
            return False  # nobody took the request
        self._unanswered = 0
        if frame.status in (b"404", b"408") or why in _ROUTINE:
            self.served()
            return frame.status == b"408" or not empty
        if why == _TOO_LARGE:
            self._one_of_any_size = empty
            return True
        for limit, term in _LIMITS.items():
            if limit in why and self._terms.get(term, 0) > 1:
                self._terms[term] //= 2
                return True
        self.refusal.tell(f"the broker says: {why:.200}")
        return False
