"""Runs an owner's own functions without stopping its daemon.

A sheet's plain functions run on one thread beside the event loop, a call at a time: a slow one
holds up neither the daemon nor another sheet, and they need no lock. Async ones run on the loop.
Either way, a long list of options takes turns with other decisions.
"""

import asyncio
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from inspect import isawaitable, iscoroutinefunction
from queue import SimpleQueue

from parley.owner.reasons import Reasons
from parley.protocol.choice.functions import Function, HardConstraint, PreferenceSheet
from parley.protocol.choice.options import Options
from parley.protocol.choice.sheets import Assessment
from parley.protocol.choice.values import show

_TURN = 0.005
_SLOW = 10.0

_Calls = SimpleQueue[tuple[Callable[[], None], Future[None]] | None]


class Scorer:
    """Assesses options with sheets of functions, and keeps a thread for each that needs one."""

    def __init__(self) -> None:
        self._threads: weakref.WeakKeyDictionary[PreferenceSheet, _Thread]
        self._threads = weakref.WeakKeyDictionary()

    async def assess(
        self,
        sheet: PreferenceSheet,
        options: Options,
        seconds: float,
        on_slow: Callable[[str], None],
    ) -> tuple[Assessment, Reasons]:
        """After `seconds`, raises a `TimeoutError` that names the function. `on_slow` is sooner."""
        hard, red_lines, utility, running = [], [], None, "the sheet"
        timer = asyncio.get_running_loop().call_later(
            min(_SLOW, seconds / 2), lambda: on_slow(f"{running} has yet to answer")
        )
        try:
            async with asyncio.timeout(seconds):
                for line in sheet.hard:
                    running = f"the red line {show(line.name)}"
                    results = await self._results(sheet, line.predicate, options)
                    hard.append(HardConstraint(line.name, _repeating(results)))
                    red_lines.append((line.name, [r if type(r) is bool else None for r in results]))
                # While a check is down no ballot is made, so a utility that fails too is no fault.
                if sheet.utility and not Reasons(red_lines, (), ()).has_failing_check:
                    running = "the utility"
                    utility = _repeating(await self._results(sheet, sheet.utility, options))
        except TimeoutError:
            raise TimeoutError(f"{running} did not answer in time") from None
        finally:
            timer.cancel()
        assessment = PreferenceSheet(sheet.owner, hard, utility).assess(options)
        return assessment, Reasons(red_lines, assessment.scores, assessment.warnings)

    async def _results(
        self, sheet: PreferenceSheet, function: Function, options: Options
    ) -> list[object]:
        """What `function` returns or raises for each option."""
        if iscoroutinefunction(function):
            return await _awaited(function, options)
        if sheet not in self._threads:
            self._threads[sheet] = _Thread()
        results = await _called_aside(self._threads[sheet], function, options)
        if any(type(result) not in (bool, float) and isawaitable(result) for result in results):
            return await _awaited(_repeating(results), options)
        return results


class _Thread:
    """Unlike an executor's, it lets the process end while a call hangs."""

    def __init__(self) -> None:
        self._calls: _Calls = SimpleQueue()
        threading.Thread(None, _serve, "parley-sheet", (self._calls,), daemon=True).start()
        weakref.finalize(self, self._calls.put, None)

    async def run(self, call: Callable[[], None]) -> None:
        done: Future[None] = Future()
        self._calls.put((call, done))
        await asyncio.wrap_future(done)


def _serve(calls: _Calls) -> None:
    for call, done in iter(calls.get, None):
        if done.set_running_or_notify_cancel():
            try:
                call()
                done.set_result(None)
            except BaseException as error:
                done.set_exception(error)


async def _awaited(function: Function, options: Options) -> list[object]:
    """It takes turns, since an async function that awaits nothing would keep the event loop."""
    results: list[object] = []
    turn_ends = time.monotonic() + _TURN
    for option in options:
        if time.monotonic() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.monotonic() + _TURN
        try:
            result = function(option)
            results.append(await result if isawaitable(result) else result)
        except Exception as error:
            results.append(error.with_traceback(None))
    return results


async def _called_aside(thread: _Thread, function: Function, options: Options) -> list[object]:
    results: list[object] = []
    uncalled = iter(options)

    def call_some() -> None:
        turn_ends = time.monotonic() + _TURN
        for option in uncalled:
            try:
                results.append(function(option))
            except Exception as error:
                results.append(error.with_traceback(None))
            if time.monotonic() > turn_ends:
                return

    while len(results) < len(options):
        await thread.run(call_some)
    return results


def _repeating(results: list[object]) -> Function:
    remaining = iter(results)
    return lambda _: next(remaining)
