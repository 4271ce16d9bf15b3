import json
import tarfile
from pathlib import Path

import pytest

from parley.files.membership import load_group
from parley.sandbox.folder import Trial
from tests.system.released.make import CENTURY


@pytest.fixture
async def released(network, tmp_path, monkeypatch):
    """A network on a fresh copy of the archive, with its broker up. make.py describes `ids`."""
    monkeypatch.setattr("parley.protocol.messages.proposals.MAX_DEADLINE_SECONDS", CENTURY)
    net, folder = await network(broker=False), tmp_path / "released"
    with tarfile.open(Path(__file__).with_name("stored.tar.gz")) as archive:
        archive.extractall(folder, filter="data")
    net.group_path = folder / "group.toml"
    net.trial = Trial(folder, load_group(net.group_path), net.trial.stems)
    net.ids = json.loads((folder / "ids.json").read_text())
    await net.start_broker()
    return net
