"""Times parley-consensus on one spec: `peer.py SPEC network|local SECONDS IN_FLIGHT`.

It shares our import name, so `compare.py` runs this file with the peer's folder first on the path.
On the network each owner is a process that signs its verdicts, and a sample is one decision with
its hash, signature check and outcome check.
"""

import json
import multiprocessing
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from parley.consensus import run_consensus, verify_outcome
from parley.net.bot import serve
from parley.net.client import RemoteAgent
from parley.net.identity import verify_transcript
from parley.spec import DecisionSpec, PartySpec


def serve_owner(party: dict[str, object], ports: "multiprocessing.Queue[tuple[str, int]]") -> None:
    server = serve(party["owner"], PartySpec.from_dict(party).to_sheet())
    server.socket.listen(256)  # its own backlog of 5 would stall it under load
    ports.put((party["owner"], server.server_address[1]))
    server.serve_forever()


def remote_agents(spec: DecisionSpec) -> list[RemoteAgent]:
    queue = multiprocessing.Queue()
    for party in spec.parties:
        arguments = (party.to_dict(), queue)
        multiprocessing.Process(target=serve_owner, args=arguments, daemon=True).start()
    ports = dict(queue.get() for _ in spec.parties)
    return [RemoteAgent(f"http://127.0.0.1:{ports[party.owner]}") for party in spec.parties]


def main(path: str, mode: str, seconds: str, in_flight: str) -> None:
    spec, signed = DecisionSpec.load(path), mode == "network"
    agents = remote_agents(spec) if signed else spec.to_agents()
    samples: list[float] = []

    def decide_until_the_end(_: int) -> None:
        while (started := time.perf_counter()) < begun + float(seconds):
            transcript = run_consensus(agents, spec.options).transcript
            transcript.hash()
            if signed and not (verify_transcript(transcript, True) and verify_outcome(transcript)):
                raise SystemExit("the peer's own receipt did not verify")
            samples.append(time.perf_counter() - started)

    begun = time.perf_counter()
    with ThreadPoolExecutor(int(in_flight)) as pool:
        list(pool.map(decide_until_the_end, range(int(in_flight))))
    print(json.dumps([samples, time.perf_counter() - begun]))


if __name__ == "__main__":
    main(*sys.argv[1:])
