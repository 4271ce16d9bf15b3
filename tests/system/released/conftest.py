import json
import tarfile
from pathlib import Path

import pytest

from parley.files.membership import load_group
from parley.sandbox.folder import Trial
from tests.system.released.make import CENTURY


@pytest.fixture
def folder(tmp_path):
    """A fresh copy of the archive."""
    with tarfile.open(Path(__file__).with_name("stored.tar.gz")) as archive:
        archive.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released"


@pytest.fixture
async def released(network, folder, monkeypatch):
    """A network on that copy, with its broker up. make.py describes `ids`."""
    monkeypatch.setattr("parley.protocol.messages.proposals.MAX_DEADLINE_SECONDS", CENTURY)
    net = await network(broker=False)
    net.group_path = folder / "group.toml"
    net.trial = Trial(folder, load_group(net.group_path), net.trial.stems)
    net.ids = json.loads((folder / "ids.json").read_text())
    await net.start_broker()
    return net
