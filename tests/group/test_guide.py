"""docs/guide.md, run in a shell as it is written. Only the port differs."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from parley.broker.binary import find_binary

GUIDE = (Path(__file__).parents[2] / "docs/guide.md").read_text(encoding="utf-8")


def script(port):
    """The guide's blocks. After each, it waits for `ready` as a reader would."""
    lines = ["trap 'kill $(jobs -p)' ERR"]
    for block in re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL):
        lines.append(block.replace("4222", str(port)))
        for log in re.findall(r"2> (\S+) &", block):
            lines.append(f"until grep -s '\"ready\"' {log} | grep -qv broker; do sleep 0.05; done")
    return "\n".join([*lines, "wait"])


def test_three_organisations_reach_a_confirmed_decision(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {
        "HOME": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PARLEY_NATS_SERVER": str(find_binary().path),
    }
    with subprocess.Popen(
        ["bash", "-e", "-c", script(port)],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            # A prompt reads ahead, so each answer is typed only once it is asked for.
            output = ""
            while character := shell.stdout.read(1):
                output += character
                if output.endswith("[y/N]:"):
                    print("y", file=shell.stdin, flush=True)
            assert shell.wait() == 0, output
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)

    oats = tmp_path / "oats"
    alder, birch = (
        json.loads((oats / f"{n}/receipt.json").read_text()) for n in ("alder", "birch")
    )
    assert alder["decision"] == birch["decision"] == {"price": 300, "days": 28}
    assert alder["transcript_sha256"] == birch["transcript_sha256"]
    assert (birch["verdicts"], list(birch["own_verdicts"])) == ({}, ["Birch Farms"])
    assert "Verified: agreed" in output
    hosts = b"".join(path.read_bytes() for path in oats.glob("cedar/**/*") if path.is_file())
    assert b"Oats for the spring" not in hosts

    files = {path: path.read_bytes() for path in oats.rglob("*") if path.is_file()}
    keys = list(oats.glob("*/*.key"))
    assert len(keys) == 4
    for key in keys:
        (seed,) = json.loads(files[key])["seeds"]
        assert [path for path, data in files.items() if seed.encode() in data] == [key]
