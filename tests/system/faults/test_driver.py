from parley.bus.driver import Driver


async def test_a_decision_that_starts_again_is_no_longer_done(network):
    """Else a worker that waits for it would not pause between its looks at the broker."""
    net = await network()
    client = await net.client()
    id = await client.propose(net.spec.title, net.spec.options)
    driver = Driver(client.bus, client.membership, "read", id)
    await driver.run()
    assert driver.done.is_set()
    driver.start_again()
    assert not driver.done.is_set()
