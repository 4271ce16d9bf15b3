"""`parley demo` as it is installed, far from the checkout."""

import json
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil
import pytest

from parley.protocol.choice.spec import parse_spec
from parley.protocol.local import decide_spec
from rigs.specs import make_spec
from tests.network import eventually

ROOT = Path(__file__).parents[2]


def install(folder, source):
    """Into a new environment that borrows our dependencies, but not our editable checkout."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    site = next(folder.glob("lib/*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    flags = ["--no-build-isolation", "--ignore-installed", "--no-compile"]
    subprocess.run([*pip, *flags, source], check=True)
    return folder / "bin/parley"


def test_from_a_wheel_on_the_venue(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)  # the wheel is built from the sdist
    parley = install(tmp_path / "env", next(tmp_path.glob("*.whl")))
    command = [parley, "demo", "--report", "venue.html"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Agreed: venue: garden" in shown
    assert "red line" in shown.split("── The auditor")[1].split("──\n")[1]
    assert "red line" not in shown.split("── The proposer")[1]
    assert "garden" in (tmp_path / "venue.html").read_text()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_from_a_git_url_on_another_spec(tmp_path):
    parley, spec = install(tmp_path / "env", f"git+{ROOT.as_uri()}"), make_spec(30, 2, seed=11)
    command = [parley, "demo", "-", "--json", "--ballots", "open", "--rule", "nash"]
    output = subprocess.check_output(command, input=json.dumps(spec), cwd=tmp_path, text=True)
    assert json.loads(output)["decision"] == decide_spec(parse_spec(spec), "nash").decision


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
async def test_an_interrupted_demo_leaves_no_process(tmp_path, number):
    if number == signal.SIGKILL and sys.platform != "linux":
        pytest.skip("only Linux tells a child that its parent was killed")
    command = [sys.executable, "-m", "parley.cli", "demo"]
    environment = {**psutil.Process().environ(), "TMPDIR": str(tmp_path)}
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as demo:
        await eventually(lambda: len(demo.children(recursive=True)) >= 4)
        family = demo.children(recursive=True)
        demo.send_signal(number)
        errors = demo.communicate()[1]

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await eventually(lambda: all(map(is_gone, family)))
    assert "Traceback" not in errors
    if number == signal.SIGINT:
        assert (demo.returncode, list(tmp_path.iterdir())) == (130, [])
