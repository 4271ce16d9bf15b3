"""Exit codes, the same for every command."""

OK = 0
FAILED = 1
BAD_INPUT = 2
DEADLOCK = 3
STOPPED = 4
UNCONFIRMED = 5
INTERRUPTED = 130


def for_status(status: str, confirmed: bool = True) -> int:
    if not confirmed:
        return UNCONFIRMED
    codes = {"agreed": OK, "deadlock": DEADLOCK, "timeout": STOPPED, "declined": STOPPED}
    return codes.get(status, FAILED)
