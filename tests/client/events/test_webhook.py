"""Delivery to a webhook, and the outbox behind it."""

import asyncio
import base64
import hmac
import json
from contextlib import asynccontextmanager

import pytest

from parley import clock
from parley.client.events import Webhook, delivery, list_set_aside, retry_set_aside
from parley.protocol.errors import ParleyError
from parley.runtime.tasks import cancel_all
from tests.broker.tools import http_get
from tests.client.events.endpoint import SECRET, open_endpoint
from tests.client.events.stage import confirmed, running
from tests.client.events.test_command import WATCH
from tests.network import eventually
from tests.owner.people import command

MINUTE, DAY = 60_000, 86_400_000


@pytest.fixture
async def endpoint():
    async with open_endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def time(monkeypatch):
    """The sender's clock, which stands still until a test moves it."""

    class Clock:
        at = clock.now()

        def now(self):
            return self.at

    monkeypatch.setattr(delivery, "clock", controlled := Clock())
    monkeypatch.setattr(delivery, "_POLL", 0.005)
    return controlled


@asynccontextmanager
async def delivering(stage, endpoint, **settings):
    client = await stage.client()
    job = asyncio.create_task(client.deliver(Webhook(endpoint.url, SECRET), stage.data, **settings))
    try:
        yield job
    finally:
        await cancel_all([job])


async def once(stage, endpoint, **settings):
    async with delivering(stage, endpoint, follow=False, **settings) as job:
        return await job


def test_the_reference_vector_of_standard_webhooks():
    secrets = f"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw\r\n{SECRET}\n"
    headers = Webhook("https://example.com", secrets).headers(
        "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}'
    )
    first, second = headers["webhook-signature"].split(" ")
    assert first == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" != second


async def test_the_command_posts_signed_events_and_serves_metrics(stage, endpoint, tmp_path):
    stage = await stage()
    good, bad = await stage.decide(2)

    async def answer(event):
        return "200 OK" if event["subject"] == good else "500 Oops"

    endpoint.answer = answer
    (secret := tmp_path / "secret").write_text(f"\ufeff{SECRET}\r\n")
    words = ("--webhook", endpoint.url, "--webhook-secret-file", secret, "--metrics", "0")
    env, pipe = stage.net.env("observer"), asyncio.subprocess.PIPE
    async with running(*WATCH, *words, env=env, stderr=pipe) as watcher:
        port = json.loads(await watcher.stderr.readline())["port"]

        async def is_counted():
            text = (await http_get(port, "/metrics"))[1]
            return "parley_events_waiting 1.0" in text and '{result="delivered"} 1.0' in text

        await eventually(is_counted)
        await eventually(lambda: len(endpoint.requests) > 2)
        assert (await http_get(port, "/healthz"))[0] == 200
        watcher.terminate()
        logs = (await watcher.stderr.read()).decode()
        assert await watcher.wait() == 0
    assert bad in logs
    assert SECRET[6:] not in logs
    assert "hush" not in logs
    events = {event["id"]: event for event in await stage.events("observer")}
    for first, headers, body in endpoint.requests:
        assert first == "POST /hook?token=hush HTTP/1.1"
        assert headers["content-type"].startswith("application/cloudevents+json")
        assert json.loads(body) == events[headers["webhook-id"]]
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        digest = hmac.digest(b"secret" * 4, signed, "sha256")
        assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


async def test_ten_minutes_of_outage_and_a_restart_lose_nothing(stage, endpoint, time, logged):
    stage, ids = await stage(), []
    endpoint.always("503 Down")
    for _ in range(2):
        ids += await stage.decide(2)
        failed = len(logged("will_retry"))
        async with delivering(stage, endpoint):
            for _ in range(3):
                failed += len(ids)
                await eventually(lambda failed=failed: len(logged("will_retry")) == failed)
                time.at += 2 * MINUTE
    endpoint.always("200 OK")
    assert await once(stage, endpoint)
    assert sorted(endpoint.taken) == sorted(confirmed(*ids))
    assert not list(list_set_aside(stage.data))


async def test_it_gives_up_after_three_days_and_can_be_told_to_retry(stage, endpoint, time, logged):
    stage = await stage()
    ids, began = await stage.decide(1), time.at
    endpoint.always("500 Oops")
    async with delivering(stage, endpoint):
        for tries in range(1, 73):
            await eventually(lambda tries=tries: len(logged("will_retry")) == tries)
            time.at += 60 * MINUTE
        await eventually(lambda: logged("set_aside"))
        assert time.at - began == 3 * DAY
        endpoint.always("200 OK")
        await eventually(lambda: retry_set_aside(stage.data))
        await eventually(lambda: endpoint.taken == confirmed(*ids))


async def test_an_event_that_hangs_holds_up_only_its_own_refutation(stage, endpoint):
    stage = await stage(auditors=3, confirmations=2)
    slow, other, let_go = await stage.close(), await stage.close(), asyncio.Event()
    id = await stage.confirm(slow)
    await stage.confirm(slow, "auditor 2")

    async def answer(event):
        if event["id"] == f"{id}.confirmed":
            await let_go.wait()
        return "200 OK"

    endpoint.answer = answer
    async with delivering(stage, endpoint):
        await eventually(lambda: endpoint.requests)
        await stage.confirm(slow, "auditor 3", "wrong_winner")
        await stage.confirm(other)
        await stage.confirm(other, "auditor 2")
        await eventually(lambda: endpoint.taken)
        let_go.set()
        await eventually(lambda: len(endpoint.taken) == 3)
    assert endpoint.taken == [*confirmed(other.body.id, id), f"{id}.refuted"]


async def test_a_refutation_replaces_an_outcome_that_waits(stage, endpoint):
    stage = await stage(auditors=3, confirmations=2)
    id = await stage.confirm(receipt := await stage.close())
    await stage.confirm(receipt, "auditor 2")
    endpoint.always("503 Down\r\nretry-after: 600")
    assert not await once(stage, endpoint)
    assert len(endpoint.requests) == 1
    await stage.confirm(receipt, "auditor 3", "wrong_winner")
    endpoint.always("200 OK")
    assert await once(stage, endpoint)
    assert endpoint.taken == [f"{id}.refuted"]


async def test_no_redirect_is_followed_and_gone_stops_it_with_nothing_lost(stage, endpoint):
    stage = await stage()
    ids = await stage.decide(1)
    endpoint.always(f"307 Moved\r\nlocation: {endpoint.url}2")
    assert not await once(stage, endpoint, attempts=1)
    assert len(endpoint.requests) == 1
    assert "no redirect" in next(list_set_aside(stage.data))["cause"]
    assert retry_set_aside(stage.data) == 1
    endpoint.always("410 Gone")
    with pytest.raises(ParleyError, match="410"):
        await once(stage, endpoint)
    assert await stage.resumed() == confirmed(*ids)


@pytest.mark.parametrize(
    ("words", "secret", "cause"),
    [
        (["http://example.invalid/hush"], SECRET, "needs https"),
        (["https://me:hush@example.invalid"], SECRET, "holds a login"),
        (["hush"], SECRET, "not a URL"),
        (["https://example.invalid"], "hush", "24 to 64"),
        (["https://example.invalid"], None, "PARLEY_WEBHOOK_SECRET"),
        (["https://example.invalid", "--webhook-secret-file", "whsec_hush"], None, "no text file"),
        (["https://example.invalid", "--exec", "true"], SECRET, "not both"),
    ],
)
async def test_bad_input_is_named_but_not_quoted(words, secret, cause):
    env = {"PARLEY_WEBHOOK_SECRET": secret} if secret else {}
    ran = await command("watch", "--webhook", *words, env=env)
    assert (ran.exit_code, cause in ran.stderr, "hush" in ran.stderr) == (2, True, False)
