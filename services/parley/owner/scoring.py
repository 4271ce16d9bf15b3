"""Runs an owner's own functions without stopping its daemon.

Plain functions run on one thread beside the event loop, a call at a time: a slow one cannot take
the daemon off the broker, and none needs a lock. Async ones run on the loop.
"""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from inspect import iscoroutinefunction

from parley.owner.shelf import AnySheet
from parley.protocol.choice.functions import Function, HardConstraint, PreferenceSheet
from parley.protocol.choice.options import Options
from parley.protocol.choice.sheets import Assessment


class Scorer:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "parley-sheet")

    async def assess(self, sheet: AnySheet, options: Options, seconds: float) -> Assessment:
        """Raises `TimeoutError` if the sheet's functions take longer than `seconds`."""
        if not isinstance(sheet, PreferenceSheet):
            return sheet.assess(options)
        async with asyncio.timeout(seconds):
            return await self._call_functions(sheet, options)

    async def _call_functions(self, sheet: PreferenceSheet, options: Options) -> Assessment:
        hard = [
            HardConstraint(line.name, await self._called_aside(line.predicate, options))
            for line in sheet.hard
        ]
        utility = sheet.utility and await self._called_aside(sheet.utility, options)
        return await PreferenceSheet(sheet.owner, hard, utility).assess_async(options)

    async def _called_aside(self, function: Function, options: Options) -> Function:
        """A function that repeats, option by option, what `function` returned or raised."""
        if iscoroutinefunction(function):
            return function
        results: list[object] = []
        abandoned = threading.Event()

        def call_each() -> None:
            for option in options:
                if abandoned.is_set():
                    return
                try:
                    results.append(function(option))
                except Exception as error:
                    results.append(error.with_traceback(None))

        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, call_each)
        finally:
            abandoned.set()
        remaining = iter(results)
        return lambda _: next(remaining)
