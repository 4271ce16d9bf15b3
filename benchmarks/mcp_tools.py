"""The three MCP tools over stdio, beside the peer's, as a host sees them."""

import json
import os
import statistics
import subprocess
import sys
import time

from benchmarks.compare import ROOT
from parley.cli.terminal import print_table
from rigs.specs import make_spec

SIZES = [(3, 3), (20, 5), (200, 10), (200, 50)]
_CALLS = 25


def ask(server: subprocess.Popen[bytes], method: str, params: object) -> tuple[float, dict]:
    """Milliseconds until the reply, and its result."""
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    started = time.perf_counter()
    server.stdin.write(f"{line}\n".encode())
    server.stdin.flush()
    reply = server.stdout.readline()
    return 1000 * (time.perf_counter() - started), json.loads(reply).get("result", {})


def time_server(environment: dict[str, str]) -> dict[str, str]:
    command, pipe = [sys.executable, "-m", "parley.mcp"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | environment) as server:
        figures = {"start": f"{ask(server, 'initialize', {})[0]:.0f} ms"}

        def call(tool: str, size: tuple[int, int], **arguments: object) -> dict:
            params = {"name": f"parley_{tool}", "arguments": arguments}
            times, results = zip(
                *(ask(server, "tools/call", params) for _ in range(_CALLS)), strict=True
            )
            works = results[0] and not results[0].get("isError")
            median = f"{statistics.median(times):.2f} ms" if works else "refused"
            figures["{} {}x{}".format(tool, *size)] = median
            return json.loads(results[0]["content"][0]["text"]) if works else {}

        for size in SIZES:
            spec = make_spec(*size, 0)
            found = call("decide", size, spec=spec)
            kept = {"transcript": found["transcript"], "sha256": found["transcript_sha256"]}
            call("verify_receipt", size, **kept)
        call("check_party", size, party=spec["parties"][0], decision=found["decision"])
    return figures


def main() -> None:
    peer, ours = time_server({"PYTHONPATH": str(ROOT / ".peers/0.2.1")}), time_server({})
    print_table(["Median", "Peer", "Parley"], [[name, peer[name], ours[name]] for name in ours])


if __name__ == "__main__":
    main()
