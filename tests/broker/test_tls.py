import asyncio
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

from parley.broker.config import Listener
from parley.bus import endpoint
from parley.bus.endpoint import Endpoint
from parley.bus.errors import Refused
from parley.client import connect
from parley.protocol.errors import InputError
from tests.broker.tools import change_group, command, member
from tests.network import eventually


async def log_in(net, server, *, persist=False):
    key = net.trial.key("proposer")
    async with connect(server, group=net.group_path, key=key, persist=persist) as client:
        return await client.recent(1)


async def test_a_decision_over_tls_with_client_certificates(network, authority):
    net, ca = await network(broker=False), authority()
    await net.start_broker(tls={**ca.issue("server"), "tls_client_ca": ca.path})
    url, other = net.url, authority("other")
    net.url = Endpoint(url, tls_ca=ca.path, **ca.issue("client", "client.test"))
    await net.start()
    assert (await net.decide()).status == "agreed"

    for files in ({}, other.issue("client")):
        with pytest.raises(Refused, match="client certificate"):
            await log_in(net, Endpoint(url, tls_ca=ca.path, **files), persist=True)


@pytest.mark.parametrize(
    ("host", "trusted", "cause"),
    [("127.0.0.1", False, "unable to get local issuer"), ("broker.test", True, "mismatch")],
)
async def test_an_untrusted_certificate_is_refused(network, authority, host, trusted, cause):
    net, ca = await network(broker=False), authority()
    await net.start_broker(tls=ca.issue("server", host))
    files = {"tls_ca": ca.path} if trusted else {}
    for url in (net.url, net.url.replace("tls:", "nats:")):
        with pytest.raises(Refused, match=f"certificate that is not trusted: .*{cause}"):
            await log_in(net, Endpoint(url, **files), persist=True)


async def test_a_broker_does_not_start_with_unusable_tls_files(network, authority):
    net, ca, other = await network(broker=False), authority(), authority("other")
    good = ca.issue("server")
    dates = {"not_before": datetime(2001, 1, 1, tzinfo=UTC), "not_after": datetime(2002, 1, 1)}
    for tls, cause in [
        ({**good, "tls_key": other.issue("server")["tls_key"]}, "private key does not match"),
        (ca.issue("old", **dates), "expired"),
        ({**good, "tls_client_ca": other.path}, "own certificate"),
    ]:
        with pytest.raises(InputError, match=cause):
            await net.start_broker(tls=tls)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
async def test_the_deployments_script_makes_usable_certificates(network, tmp_path):
    net, tls = await network(broker=False), tmp_path / "tls"
    script = Path(__file__).parents[2] / "deploy/certificates.sh"
    subprocess.run(["sh", script, tls, "nats-1", "127.0.0.1"], check=True, capture_output=True)
    files = {"tls_cert": tls / "route.pem", "tls_key": tls / "route-key.pem"}
    await net.start_broker(tls={**files, "tls_client_ca": tls / "route-ca.pem"})
    assert await log_in(net, Endpoint(net.url, tls_ca=tls / "route-ca.pem", **files)) == []
    with pytest.raises(Refused, match="not trusted"):
        await log_in(net, Endpoint(net.url, tls_ca=tls / "server-ca.pem", **files))
    assert len(list(tls.iterdir())) == 6


async def test_renewed_certificates_need_no_restart(network, authority, logged, monkeypatch):
    net, old, new = await network(broker=False), authority(), authority("new")
    files, renewed = old.issue("server"), new.issue("server")
    await net.start_broker(tls=files)
    server = Endpoint(net.url, tls_ca=old.path)
    assert await log_in(net, server) == []

    # Half a renewal fails the reload, and the removal that waits on it is tried again.
    async with member(net, "Cara", tls=server.tls_for(server.servers[0])) as cara:
        renewed["tls_cert"].replace(files["tls_cert"])
        change_group(net, "remove", "Cara")
        await eventually(lambda: logged("reload_failed"))
        with monkeypatch.context() as patch:  # a busy broker opens one more connection to count
            patch.setattr("parley.broker.quotas.keeper._OVERDUE", 0)
            await eventually(lambda: logged("quotas_stalled") or net.tasks["broker"].done())
        assert not net.tasks["broker"].done()
        renewed["tls_key"].replace(files["tls_key"])
        await eventually(lambda: cara.nats.is_closed)
    await eventually(lambda: logged("reloaded"))
    new.path.replace(old.path)
    assert await log_in(net, server) == []

    net.broker.reload()
    await eventually(lambda: len(logged("reloaded")) == 2)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.test"])
def test_a_listener_off_loopback_needs_tls(host):
    with pytest.raises(InputError, match="needs TLS"):
        Listener(host)


@pytest.mark.parametrize(
    ("url", "needs_tls"),
    [
        ("nats://127.0.0.1:4222", False),
        ("LOCALHOST", False),
        ("[::1]:4222", False),
        ("tls://127.0.0.1", True),
        ("nats://192.0.2.1", True),
        ("127.0.0.1.broker.test", True),
        ("nats://127.0.0.1@broker.test", True),
    ],
)
def test_a_server_off_loopback_needs_tls(url, needs_tls):
    parsed = Endpoint(url)
    assert (parsed.tls_for(parsed.servers[0]) is not None) == needs_tls


async def test_nothing_is_sent_to_a_distant_server_that_offers_no_tls(network, monkeypatch):
    net, heard = await network(broker=False), asyncio.Queue()

    async def greet(reader, writer):
        writer.write(b'INFO {"auth_required":true,"nonce":"abc","max_payload":1024}\r\n')
        heard.put_nowait(await reader.read())
        writer.close()

    monkeypatch.setattr(endpoint, "is_loopback", lambda host: False)
    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        with pytest.raises(Refused, match="offers no TLS"):
            await log_in(net, f"nats://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        assert await heard.get() == b""


async def test_bad_connection_options_are_bad_input(network, tmp_path):
    net, junk = await network(), tmp_path / "junk"
    junk.write_text("not what it should be\n")
    flags = ["--server", net.url, "--group", net.group_path, "--key", net.trial.key("Ana")]
    for given, cause in [
        (["--tls-ca", junk], "cannot load the TLS files"),
        (["--tls-ca", tmp_path / "absent"], "no such file"),
        (["--tls-key", junk], "needs its certificate"),
        (["--creds", junk], "not a NATS credentials file"),
        (["--server", "https://me:secret@127.0.0.1"], "a server is written"),
        (["--server", " , "], "no server"),
    ]:
        result = await command("status", *flags, *given)
        assert (result.exit_code, cause in result.stderr) == (2, True), result.output
        assert "secret" not in result.output
