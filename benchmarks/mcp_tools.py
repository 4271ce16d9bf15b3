"""The MCP tools over stdio as a host sees them: the local three beside the peer, then the rest."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.commands import compile_sources, print_columns
from benchmarks.compare import ROOT, by_role, our_group
from parley.runtime.tasks import run
from parley.sandbox.processes import Processes
from rigs.specs import make_spec

SIZES = [(3, 3), (20, 5), (200, 10), (200, 50)]
GROUP_SIZES = [(20, 5), (200, 50)]
_CALLS = 25


def ask(server: subprocess.Popen[bytes], method: str, params: object) -> tuple[float, dict]:
    """Milliseconds until the reply, and its result."""
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    started = time.perf_counter()
    server.stdin.write(f"{line}\n".encode())
    server.stdin.flush()
    reply = server.stdout.readline()
    return 1000 * (time.perf_counter() - started), json.loads(reply).get("result", {})


class Host:
    """Calls one server's tools, and keeps the median time of each."""

    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        self._server = server
        self.figures = {"start": f"{ask(server, 'initialize', {})[0]:.0f} ms"}

    def call(self, tool: str, note: str = "", calls: int = _CALLS, **arguments: object) -> dict:
        params = {"name": f"parley_{tool}", "arguments": arguments}
        times, results = zip(
            *(ask(self._server, "tools/call", params) for _ in range(calls)), strict=True
        )
        works = results[0] and not results[0].get("isError")
        self.figures[f"{tool} {note}"] = (
            f"{statistics.median(times):.2f} ms" if works else "refused"
        )
        return json.loads(results[0]["content"][0]["text"]) if works else {}


@contextmanager
def serving(*arguments: object, **environment: str) -> Iterator[Host]:
    command, pipe = [sys.executable, "-m", "parley.mcp", *map(str, arguments)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | environment) as server:
        yield Host(server)


def time_local_tools(**environment: str) -> dict[str, str]:
    with serving(**environment) as host:
        for size in SIZES:
            spec, note = make_spec(*size, 0), "{}x{}".format(*size)
            found = host.call("decide", note, spec=spec)
            kept = {"transcript": found["transcript"], "sha256": found["transcript_sha256"]}
            host.call("verify_receipt", note, **kept)
        host.call("check_party", party=spec["parties"][0], decision=found["decision"])
    return host.figures


def time_group_tools(processes: Processes, spec: dict) -> dict[str, str]:
    trial, question = processes.trial, {"title": spec["title"], "options": spec["options"]}
    member = ("--group", trial.group_path, "--key", trial.key("proposer"))
    with serving(*member, "--server", processes.url) as proposer:
        id = proposer.call("propose", **question)["id"]
        receipt = proposer.call("status", id=id, include_receipt=True)["receipt"]
        proposer.call("verify_signed_receipt", receipt=receipt)
        proposer.call("decisions")
        for daemon in by_role(processes)["owner"]:
            daemon.kill()  # so that the next decision waits
        waits = proposer.call("propose", "with no wait", 1, wait=0, **question)["id"]
    sheet = spec["parties"][0]
    with serving("--data", trial.data(sheet["owner"])) as owner:
        owner.call("inbox")
        owner.call("explain", id=waits, sheet=sheet)
        owner.call("answer", id=waits, sheet=sheet)
        owner.call("save_sheet", sheet=sheet)
    return owner.figures | proposer.figures


async def time_group(spec: dict) -> dict[str, str]:
    async with our_group(spec) as (_, processes):
        return await asyncio.to_thread(time_group_tools, processes, spec)


def main() -> None:
    compile_sources()
    peer = time_local_tools(PYTHONPATH=str(ROOT / ".peers/0.2.1"))
    print_columns("Median", {"Peer": peer, "Parley": time_local_tools()})
    sizes = {"{}x{}".format(*size): run(time_group(make_spec(*size, 0))) for size in GROUP_SIZES}
    print_columns("In a group", sizes)


if __name__ == "__main__":
    main()
