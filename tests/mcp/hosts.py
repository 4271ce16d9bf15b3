"""Two kinds of host: the official SDK's client, and bare pipes."""

import json
import os
import subprocess
import sys
from pathlib import Path

from mcp import StdioServerParameters

ROOT = Path(__file__).parents[2]
VENUE = json.loads((ROOT / "examples/venue.json").read_text())
VENUE_SHA256 = "8904d3475702417dfea9faa29cba1a8fb3f9fd001037d6b371717be2757385a1"
COMMAND = [sys.executable, "-m", "parley.mcp"]
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(("PARLEY_", "NATS_"))}
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def launch(*arguments, **environment):
    return StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], *map(str, arguments)], env=environment
    )


async def answer(client, tool, **arguments):
    return content(await client.call_tool(tool, arguments))


def content(result):
    assert not result.is_error, result.content[0].text
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    assert result.structured_content is None
    return result.content[0].text


def request(method, id=1, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode()


def call(tool, id=1, **arguments):
    return request("tools/call", id, name=tool, arguments=arguments)


def pipe_through(lines, command=COMMAND, **environment):
    """Every reply of a server that is given these lines and then the end of its input."""
    done = subprocess.run(
        command, input=b"\n".join(lines), capture_output=True, env=ENVIRONMENT | environment
    )
    assert done.returncode == 0, done.stderr
    assert b"Traceback" not in done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


class Pipes(subprocess.Popen):
    def __init__(self, *arguments, **options):
        super().__init__(
            [*COMMAND, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=ENVIRONMENT,
            **options,
        )

    def send(self, line):
        self.stdin.write(line + b"\n")
        self.stdin.flush()

    def receive(self):
        message = json.loads(self.stdout.readline().decode())
        json.dumps(
            message, ensure_ascii=False, allow_nan=False
        ).encode()  # strict hosts can read it
        assert message["jsonrpc"] == "2.0"
        return message

    def replies(self, line):
        """All that the server says to `line`, which must leave it working."""
        self.send(line)
        self.send(request("ping", "still there?"))
        said = []
        while (message := self.receive()).get("id") != "still there?":
            said.append(message)
        return said

    def result(self, line):
        (reply,) = self.replies(line)
        return reply["result"]
