"""Runs an owner's own functions without stopping its daemon.

A sheet's plain functions run on one thread beside the event loop, a call at a time: a slow one
holds up neither the daemon nor another sheet, and they need no lock. Async ones run on the loop.
Either way, a long list of options takes turns with other decisions.
"""

import asyncio
import threading
import time
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from inspect import iscoroutinefunction
from queue import SimpleQueue

from parley.owner.sheet_store import AnySheet
from parley.protocol.choice.functions import Function, HardConstraint, PreferenceSheet
from parley.protocol.choice.options import Options
from parley.protocol.choice.sheets import Assessment

_TURN = 0.005

_Calls = SimpleQueue[tuple[Callable[[], None], Future[None]] | None]


class Scorer:
    """Assesses options with any kind of sheet, and keeps a thread for each that needs one."""

    def __init__(self) -> None:
        self._threads: weakref.WeakKeyDictionary[PreferenceSheet, _Thread]
        self._threads = weakref.WeakKeyDictionary()

    async def assess(self, sheet: AnySheet, options: Options, seconds: float) -> Assessment:
        """Raises `TimeoutError` if the sheet's functions take longer than `seconds`."""
        if not isinstance(sheet, PreferenceSheet):
            return sheet.assess(options)
        async with asyncio.timeout(seconds):
            hard = [
                HardConstraint(line.name, await self._prepared(sheet, line.predicate, options))
                for line in sheet.hard
            ]
            utility = sheet.utility and await self._prepared(sheet, sheet.utility, options)
            return await PreferenceSheet(sheet.owner, hard, utility).assess_async(options)

    async def _prepared(
        self, sheet: PreferenceSheet, function: Function, options: Options
    ) -> Function:
        if iscoroutinefunction(function):
            return _taking_turns(function)
        if sheet not in self._threads:
            self._threads[sheet] = _Thread()
        return await _called_aside(self._threads[sheet], function, options)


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


def _taking_turns(function: Callable[[object], Awaitable[object]]) -> Function:
    """An async function that awaits nothing would keep the event loop to itself."""
    turn_ends = time.monotonic() + _TURN

    async def call(option: object) -> object:
        nonlocal turn_ends
        if time.monotonic() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.monotonic() + _TURN
        return await function(option)

    return call


async def _called_aside(thread: _Thread, function: Function, options: Options) -> Function:
    """A function that repeats, option by option, what `function` returned or raised."""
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
    remaining = iter(results)
    return lambda _: next(remaining)
