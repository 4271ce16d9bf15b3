"""Downloads nats-server: Debian's signed package on Debian, and elsewhere its makers' release."""

import hashlib
import io
import platform
import subprocess
import tarfile
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from parley.files.disk import StrPath
from parley.protocol.errors import ParleyError

RELEASES = "https://github.com/nats-io/nats-server/releases/download"
RELEASE = "v2.15.1"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_SUITE = "trixie"  # Debian 13, whose package also runs on Debian 12
_SUITE_ALIASES = ("oldstable", "stable", "testing", "unstable", "sid")
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm7", "i686": "386"}
_TIMEOUT = 30


def fetch_server(work: Path, suite: str = _SUITE) -> Path:
    """Leaves the checked program in the empty folder `work`. Installs nothing."""
    system = {}
    with suppress(OSError):
        system = platform.freedesktop_os_release()
    if system.get("ID") == "debian":
        return _debian_package(work, system.get("VERSION_CODENAME", ""), suite)
    return _official_release(work)


def _debian_package(work: Path, codename: str, suite: str) -> Path:
    """With apt lists of its own, so that it needs no root and leaves the system's as they are."""
    sources = work / "sources.list"
    lines = (f"deb [signed-by={KEYRING}] {url} {suite} main\n" for url in _mirrors(codename))
    sources.write_text("".join(lines))
    for folder in ("lists/partial", "empty"):
        (work / folder).mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": sources,
        "Dir::Etc::SourceParts": work / "empty",
        "Dir::Etc::Preferences": work / "no-preferences",
        "Dir::Etc::PreferencesParts": work / "empty",
        "Dir::State::Lists": work / "lists",
        "Dir::Cache": work,
        "APT::Default-Release": "*",
        "APT::Get::AllowUnauthenticated": "false",
        "Acquire::AllowInsecureRepositories": "false",
        "Acquire::Languages": "none",
    }
    apt = ["apt-get", *(f"--option={name}={value}" for name, value in settings.items())]
    causes = []
    try:
        _run(*apt, "update", "--error-on=any")
    except ParleyError as error:
        causes.append(str(error))  # another mirror may still have the package
    try:
        _run(*apt, "download", "nats-server", cwd=work)
    except ParleyError as error:
        raise ParleyError("; ".join([*causes, str(error)])) from None
    _run("dpkg-deb", "--extract", *work.glob("*.deb"), work / "root")
    return work / "root/usr/sbin/nats-server"


def _mirrors(codename: str) -> list[str]:
    """The machine's sources that may be Debian's. Any other fails the signature check."""
    fields = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    listed = _run("apt-get", "indextargets", "--no-release-info", "--format", fields)
    wanted = [[suite, "main"] for suite in (codename, *_SUITE_ALIASES)]
    mirrors = {url for url, *rest in map(str.split, listed.splitlines()) if rest in wanted}
    if not mirrors:
        raise ParleyError("apt's sources name no Debian mirror")
    return sorted(mirrors)


def _run(*command: StrPath, cwd: Path | None = None) -> str:
    ran = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if ran.returncode:
        last_words = ran.stderr.strip().splitlines()[-2:]
        raise ParleyError(f"{command[0]} said: {' '.join(last_words)}")
    return ran.stdout


def _official_release(work: Path) -> Path:
    machine = _ARCHITECTURES.get(platform.machine(), platform.machine())
    stem = f"nats-server-{RELEASE}-{platform.system().lower()}-{machine}"
    name = f"{stem}.tar.gz"
    checksums = [line.split() for line in _download("SHA256SUMS").splitlines()]
    if not any(name.encode() in line for line in checksums):
        raise ParleyError(f"the release has no {name}")
    archive = _download(name)
    if [hashlib.sha256(archive).hexdigest().encode(), name.encode()] not in checksums:
        raise ParleyError(f"{name} does not match the release's checksum")
    program = work / "nats-server"
    with suppress(KeyError, tarfile.TarError), tarfile.open(fileobj=io.BytesIO(archive)) as files:
        if packed := files.extractfile(f"{stem}/nats-server"):
            program.write_bytes(packed.read())
            program.chmod(0o755)
            return program
    raise ParleyError(f"{name} holds no nats-server")


def _download(name: str) -> bytes:
    url = f"{RELEASES}/{RELEASE}/{name}"
    try:
        with urlopen(url, timeout=_TIMEOUT) as response:
            return bytes(response.read())
    except (OSError, HTTPException) as error:
        raise ParleyError(f"{url}: {error}") from None
