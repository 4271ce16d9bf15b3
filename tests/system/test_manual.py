"""The manual's own examples, run as written."""

import asyncio
import re
import shlex
import shutil
import sys
from pathlib import Path

from parley.files.folder import Folder

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


async def test_the_python_page(network, tmp_path):
    net = await network()
    await net.start("coordinator", "auditor", "Ana", "Cara")
    for name, member in {"ana": "proposer", "bob": "Bob"}.items():
        folder = Folder(tmp_path / name)
        folder.path.mkdir()
        shutil.copy(net.group_path, folder.group)
        shutil.copy(net.trial.key(member), folder.key)
        folder.save(net.url)
    proposer, owner = [
        await asyncio.create_subprocess_exec(
            sys.executable, "-c", code, stdout=asyncio.subprocess.PIPE, cwd=tmp_path
        )
        for code in blocks("docs/python.md", "python")
    ]
    try:
        assert (await proposer.communicate())[0] == b"agreed {'venue': 'garden', 'cost': 600}\n"
    finally:
        owner.terminate()
        await owner.communicate()


async def test_the_commands_page(network):
    net = await network()
    await net.start()
    for line in "".join(blocks("docs/commands.md", "sh")).splitlines():
        ran = await net.cli("proposer", *shlex.split(line)[1:])
        assert ran.code == 0, (line, ran.err)
    assert "garden" in (net.trial.folder / "report.html").read_text()


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_between_pages_leads_somewhere():
    broken = [
        (page.name, link)
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text())
        if not leads_somewhere(page, link)
    ]
    assert broken == []
