"""Running several things at once, and stopping them in order."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Collection, Coroutine, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TypeVar

Result = TypeVar("Result")


async def together(*jobs: Coroutine[object, object, None]) -> None:
    """Run until one job ends or fails. The rest are cancelled and given time to finish."""
    async with started(jobs) as tasks:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in done:
        task.result()


async def all_of(jobs: Iterable[Coroutine[object, object, Result]]) -> list[Result]:
    """As `asyncio.gather`, but a job that fails leaves none of the others running."""
    async with started(jobs) as tasks:
        return await asyncio.gather(*tasks)


@asynccontextmanager
async def started(
    jobs: Iterable[Coroutine[object, object, Result]],
) -> AsyncIterator[list[asyncio.Task[Result]]]:
    """Run the jobs meanwhile. Those that are unfinished at the end are cancelled."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        yield tasks
    finally:
        await cancel_all(tasks)


async def cancel_all(tasks: Collection[asyncio.Task[Result]]) -> None:
    """Cancel the tasks, and wait until they have ended."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def until_next(period: float) -> float:
    """The seconds to the next multiple of `period`. Loops that wait so all share one wake-up."""
    return period - asyncio.get_running_loop().time() % period


@contextmanager
def keeping_cancellation() -> Iterator[None]:
    """For code that can swallow one, as nats-py and Python 3.11's `wait_for` do."""
    task = asyncio.current_task()
    assert task is not None
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


def run(main: Coroutine[object, object, Result]) -> Result:
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)


def run_until_signalled(main: Coroutine[object, object, Result]) -> Result | None:
    """SIGTERM or Ctrl-C cancels `main`, which is how a daemon is asked to drain, and gives None."""

    async def guarded() -> Result | None:
        task, signalled = asyncio.create_task(main), False

        def cancel_once() -> None:
            # `task.cancelling()` would not do: it also counts a timeout that is just expiring.
            nonlocal signalled
            if not signalled:
                signalled = True
                task.cancel()

        for number in (signal.SIGTERM, signal.SIGINT):
            with suppress(NotImplementedError, ValueError):  # on Windows, or off the main thread
                asyncio.get_running_loop().add_signal_handler(number, cancel_once)
        with suppress(asyncio.CancelledError):
            return await task
        return None

    return run(guarded())
