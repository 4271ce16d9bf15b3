"""The ways in which someone else's server may want to be reached."""

import os
import ssl
import subprocess

import pytest

from parley.bus.endpoint import Endpoint
from parley.bus.errors import Refused, Unreachable
from parley.protocol.errors import InputError
from rigs.chaos.brokers import free_ports
from tests.broker.servers import create_streams, own_server
from tests.network import eventually


def tls_block(issued, **more):
    return {"cert_file": str(issued["tls_cert"]), "key_file": str(issued["tls_key"]), **more}


async def test_a_tls_first_server(network, authority):
    net, ca = await network(broker=False), authority()
    async with own_server(net, tls=tls_block(ca.issue("server"), handshake_first=True)):
        url = net.url.replace("nats:", "tls:")
        await create_streams(net, "--tls-ca", ca.path, server=f"{url}?tls_first")
        net.url = Endpoint(f"{url}?tls_first", tls_ca=ca.path)
        await net.start()
        assert (await net.decide()).status == "agreed"
        net.url = Endpoint(url, tls_ca=ca.path)
        with pytest.raises(Unreachable, match=r"add \?tls_first"):
            await net.client()


async def test_tls_first_on_a_server_that_greets_first(network):
    net = await network()
    net.url += "?tls_first"
    with pytest.raises(Refused, match=r"leave out \?tls_first"):
        await net.client()


async def test_wss_carries_a_large_decision_and_comes_back(network, authority, logged):
    net, ca, (port,) = await network(broker=False), authority(), free_ports(1)
    websocket = {"listen": f"127.0.0.1:{port}", "tls": tls_block(ca.issue("server"))}
    async with own_server(net, websocket=websocket) as server:
        url = f"wss://127.0.0.1:{port}/nats"
        await create_streams(net, "--tls-ca", ca.path, server=url)
        net.url = Endpoint(url, tls_ca=ca.path)
        await net.start()
        client = await net.client()
        options = [{**option, "note": os.urandom(100_000).hex()} for option in net.spec.options]
        assert (await client.decide("Venue", options)).status == "agreed"

        await server.__aexit__()
        await server.__aenter__()
        await eventually(lambda: len(logged("reconnected")) == len(net.tasks) + 1)
        assert (await client.decide("Venue", net.spec.options)).status == "agreed"

        net.url = Endpoint(url, tls_ca=authority("other").path)
        with pytest.raises(Refused, match="not trusted"):
            await net.client()


async def test_a_websocket_to_a_port_that_has_none(network):
    net = await network()
    net.url = net.url.replace("nats:", "ws:")
    with pytest.raises(Unreachable, match="opens no WebSocket"):
        await net.client()


def test_a_websocket_off_loopback_is_always_encrypted():
    endpoint = Endpoint("ws://broker.example,wss://broker.example")
    assert [server.port for server in endpoint.servers] == [80, 443]
    assert all(map(endpoint.tls_for, endpoint.servers))


@pytest.mark.parametrize(
    "servers",
    ["a?tls-first", "a?tls_first=no", "a?domain=", "a?domain=x.*", "a?domain=x,b?domain=y"],
)
def test_a_wrong_setting_in_an_address_is_refused(servers):
    with pytest.raises(InputError, match="domain"):
        Endpoint(servers)


async def test_a_plain_openssl_ca_has_its_fault_named(network, tmp_path, monkeypatch):
    def strict(*arguments, create=ssl.create_default_context, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
        return context

    def make(name, flags):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        words = f"openssl req -x509 {key} -subj /CN={name} -out {name}.pem {flags}".split()
        subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
        return {"tls_cert": tmp_path / f"{name}.pem", "tls_key": tmp_path / f"{name}.key"}

    async def connect(ca_flags):
        net, ca = await network(broker=False), make("ca", ca_flags)["tls_cert"]
        leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        issued = make("server", f"-CA ca.pem -CAkey ca.key {leaf}")
        await net.start_broker(tls=issued)
        net.url = Endpoint(net.url, tls_ca=ca)
        await net.client()

    monkeypatch.setattr(ssl, "create_default_context", strict)
    with pytest.raises(Refused, match=r"key usage.*Python 3\.13") as refusal:
        await connect("")
    await connect(str(refusal.value).split("`")[3])  # the advice works
