"""Finding nats-server, and fetching one from servers that the test runs on loopback."""

import hashlib
import os
import platform
import shutil
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from parley.broker import fetch
from parley.broker.binary import find_binary
from parley.protocol.errors import InputError, ParleyError

STEM = f"nats-server-{fetch.RELEASE}-darwin-arm64"


def program(path, says):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{says}'\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def cached(tmp_path, site, monkeypatch):
    """The cached server of a Mac that has 2.9.10 there and on its PATH."""
    which = shutil.which
    monkeypatch.delenv("PARLEY_NATS_SERVER", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(
        shutil, "which", lambda name, path: str(tmp_path) in path and which(name, path=path)
    )
    monkeypatch.setattr(fetch, "RELEASES", site[1])
    monkeypatch.setattr(platform, "freedesktop_os_release", dict)
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    program(tmp_path / "bin/nats-server", "nats-server: v2.9.10")
    return program(tmp_path / "cache/parley/nats-server", "nats-server: v2.9.10")


@pytest.fixture
def release(site, tmp_path):
    archive = site[0] / fetch.RELEASE / f"{STEM}.tar.gz"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:gz") as files:
        files.add(program(tmp_path / "new", "nats-server: v2.15.1"), f"{STEM}/nats-server")
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    archive.with_name("SHA256SUMS").write_text(f"{'0' * 64}  other.zip\n{digest}  {archive.name}\n")
    return archive


@pytest.mark.parametrize(
    ("says", "cause"),
    [
        (None, "cannot run .* No such file"),
        ("nats-server: v2.9.10", "is nats-server 2.9.10, and Parley needs 2.10.27"),
        ("nats-server: v2.10.26", "is nats-server 2.10.26, and Parley needs 2.10.27"),
        ("something else 3.0.0", "is not nats-server"),
    ],
)
def test_a_chosen_binary_that_is_unusable_is_named(tmp_path, monkeypatch, says, cause):
    path = tmp_path / "nats-server"
    if says:
        program(path, says)
    monkeypatch.setenv("PARLEY_NATS_SERVER", str(path))
    with pytest.raises(InputError, match=cause):
        find_binary()


def test_the_release_replaces_an_older_server_and_is_fetched_once(cached, release):
    assert find_binary() == (cached, (2, 15, 1))
    release.unlink()
    assert find_binary() == (cached, (2, 15, 1))
    assert list(cached.parent.iterdir()) == [cached]


def test_a_new_server_behind_an_old_one_on_the_path_is_used(cached, tmp_path, monkeypatch):
    new = program(tmp_path / "later/nats-server", "nats-server: v2.10.27")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{new.parent}")
    assert find_binary().path == new


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda archive: archive.write_bytes(archive.read_bytes() + b"\0"), "does not match"),
        (lambda archive: archive.with_name("SHA256SUMS").write_text("\n"), "has no nats-server"),
        (lambda archive: archive.with_name("SHA256SUMS").unlink(), "SHA256SUMS.*404"),
        (lambda archive: archive.unlink(), "tar.gz.*404"),
    ],
)
def test_a_release_that_cannot_be_checked_is_not_kept(cached, release, spoil, cause):
    spoil(release)
    with pytest.raises(ParleyError, match=f"{cause}.*; install 2.10.27 or later"):
        find_binary()
    assert list(cached.parent.iterdir()) == [cached]
    assert "2.9.10" in cached.read_text()


@pytest.mark.skipif(not shutil.which("apt-get"), reason="this system has no apt")
def test_debian_asks_its_own_mirror_and_refuses_an_unsigned_package(
    cached, site, tmp_path, monkeypatch
):
    folder, url = site
    program(tmp_path / "package/usr/sbin/nats-server", "nats-server: v2.10.27")
    control = "Package: nats-server\nVersion: 2.10.27\nArchitecture: all\nDescription: x\n"
    program(tmp_path / "package/DEBIAN/control", "").write_text(control)
    subprocess.run(["dpkg-deb", "--build", tmp_path / "package", folder / "n.deb"], check=True)
    package = (folder / "n.deb").read_bytes()
    digest = hashlib.sha256(package).hexdigest()
    index = f"{control}Filename: n.deb\nSize: {len(package)}\nSHA256: {digest}\n".encode()
    suite = folder / "dists/trixie"
    (suite / "main/binary-all").mkdir(parents=True)
    (suite / "main/binary-all/Packages").write_bytes(index)
    listed = f"{hashlib.sha256(index).hexdigest()} {len(index)} main/binary-all/Packages"
    (suite / "Release").write_text(f"Codename: trixie\nSHA256:\n {listed}\n")
    # The machine trusts this mirror blindly, and Parley must not.
    (tmp_path / "apt").mkdir()
    (tmp_path / "apt/sources.list").write_text(f"deb [trusted=yes] {url} bookworm main\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc "{tmp_path}/apt";\nAPT::Get::AllowUnauthenticated "true";\n'
        'Acquire::AllowInsecureRepositories "true";\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("LC_ALL", "C")
    debian = {"ID": "debian", "VERSION_CODENAME": "bookworm"}
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: debian)

    with pytest.raises(ParleyError, match=f"{url} trixie Release' is not signed"):
        find_binary()
    assert "2.9.10" in cached.read_text()
