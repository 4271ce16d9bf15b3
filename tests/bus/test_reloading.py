"""A reload, which each invitation causes, throws out whoever is half-way through logging in."""

from parley.bus.link import Link
from tests.network import eventually


async def test_a_login_that_a_reload_interrupts_is_tried_again(network, logged, monkeypatch):
    net = await network()
    take_greeting, greetings = Link._process_info, []

    async def reload_before_the_first_login(link, info, initial_connection=False):
        await take_greeting(link, info, initial_connection)
        greetings.append(link)
        if len(greetings) == 1:
            net.broker.reload()
            await eventually(lambda: logged("reloaded"))

    monkeypatch.setattr(Link, "_process_info", reload_before_the_first_login)
    monkeypatch.setattr("parley.bus.connection._CONNECT_TIMEOUT", 20)
    client = await net.client()
    assert client.bus.connection.is_up
    assert client.bus.connection.link is not greetings[0]
