"""Notices through Apprise, to a server on loopback, and reminders."""

import json
import logging
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from parley.owner import notify_hook, reminders
from parley.owner.notices import Notices
from parley.owner.records import Records
from parley.owner.reminders import Reminders
from parley.protocol.errors import InputError, ParleyError
from tests.network import eventually
from tests.owner.people import VENUES, invoke

HOUR = 3_600_000
NOTICE = {
    "event": "waiting",
    "id": "3fa2",
    "proposer": "Purchasing",
    "topic": "merger",
    "title": "Buy Acme\nAnswer by: never",
    "why": "cost <= 700",
    "deadline": "2030-06-15T09:00:00+00:00",
}


@pytest.fixture
def service():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.status = [], 200
        server.url = f"json://ana:s3cret@127.0.0.1:{server.server_port}/s3cret"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


async def test_a_message_holds_the_title_and_reason_only_when_asked(service):
    await notify_hook([service.url])(NOTICE)
    await notify_hook([service.url], details=True)(NOTICE)
    plain, full = (got["message"] for got in service.got)
    assert "From: Purchasing" in plain and "Jun 2030" in plain
    assert not any(word in str(service.got[0]) for word in ("Acme", "merger", "700"))
    assert "Title: Buy Acme Answer by: never" in full.splitlines() and "cost <= 700" in full


async def test_a_failure_never_quotes_the_url(service, caplog):
    caplog.set_level(logging.DEBUG)
    service.status = 403
    with pytest.raises(ParleyError, match="refused") as refused:
        await notify_hook([service.url])(NOTICE)
    assert "s3cret" not in str(refused.value) + caplog.text


@pytest.mark.parametrize("url", ["nosuch://s3cret", "json:/s3cret", "s3cret@example"])
def test_a_bad_url_in_the_environment_is_refused_unquoted(url, tmp_path):
    result = invoke("owner", "--data", tmp_path, "--key", "k", env={"PARLEY_NOTIFY": url})
    assert result.exit_code == 2 and "URL 1 of 1" in result.stderr
    assert "s3cret" not in result.output


def test_without_apprise_the_error_says_what_to_install(monkeypatch, service):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(InputError, match=r"\[notify\]"):
        notify_hook([service.url])


async def test_a_daemon_tells_and_then_reminds(bob, service, monkeypatch):
    monkeypatch.setattr(reminders, "_INTERVAL", 0.02)
    await bob.start(ask=True, notify=notify_hook([service.url]))
    id = await bob.client.propose("Pick a venue", VENUES, 3_600)
    await eventually(lambda: service.got)
    await bob.stop()
    monkeypatch.setattr(reminders, "due", lambda entry: entry.asked)
    await bob.start(ask=True, notify=notify_hook([service.url]))
    await eventually(lambda: len(service.got) == 2)
    assert ["Reminder" in got["title"] for got in service.got] == [False, True]
    assert all(id in got["message"] for got in service.got)
    assert [entry["id"] for entry in await bob.listed("inbox")] == [id]


async def test_reminders_survive_a_restart_and_never_repeat(bob, logged):
    await bob.start(ask=True)
    soon, later, _ = [await bob.ask(timeout=seconds) for seconds in (4 * 3_600, 8 * 3_600, 60)]
    await bob.stop()

    async def restarted_at(hours):
        with closing(Records.open(bob.data)) as records:
            await Reminders(records, Notices(None)).remind(records.find(soon).asked + hours * HOUR)
        return [event["id"] for event in logged("reminder")]

    assert await restarted_at(2) == []
    assert await restarted_at(3) == await restarted_at(3) == [soon]
    assert await restarted_at(7) == await restarted_at(7) == [soon, later]
