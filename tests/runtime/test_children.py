import os
import signal
import subprocess
import sys

import pytest

from parley.runtime.children import stop_with_parent


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a child of its parent's end")
def test_a_child_whose_parent_has_just_died_does_not_start(monkeypatch):
    def output():
        guard = stop_with_parent(signal.SIGTERM)
        return subprocess.run(["echo", "ran"], preexec_fn=guard, capture_output=True).stdout

    assert output() == b"ran\n"
    monkeypatch.setattr(os, "getppid", lambda: -1)
    assert output() == b""
