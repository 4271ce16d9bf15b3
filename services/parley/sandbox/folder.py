"""The files of a trial group. They hold every secret, so a trial keeps nothing from its maker."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from parley import clock
from parley.files.calendars import CalendarFile
from parley.files.disk import make_folder, read_bytes, write_bytes
from parley.files.membership import save_group, save_secret
from parley.protocol.choice.rules import Rule
from parley.protocol.choice.spec import Spec, sheet_document
from parley.protocol.choice.values import fold
from parley.protocol.errors import InputError
from parley.protocol.group.modes import MODES, ModeName
from parley.protocol.group.roster import Group, Role
from parley.protocol.group.trial import trial_group
from parley.protocol.limits import MAX_NAME_LENGTH
from parley.protocol.messages.proposals import require_countable

VENUE = Path(__file__).with_name("venue.json")


@dataclass(frozen=True)
class Trial:
    """A trial group, and where each member's files are in its folder."""

    folder: Path
    group: Group
    stems: dict[str, str]  # each member's name, made safe for a file

    @property
    def group_path(self) -> Path:
        return self.folder / "group.toml"

    def key(self, member: str) -> Path:
        return self.folder / "keys" / f"{self.stems[member]}.key"

    def sheet(self, owner: str) -> Path:
        return self.folder / "sheets" / f"{self.stems[owner]}.json"

    def data(self, member: str) -> Path:
        return self.folder / "data" / self.stems[member]

    def names(self, role: Role) -> list[str]:
        return [member.name for member in self.group.members if role in member.roles]


def write_trial(
    folder: Path,
    spec: Spec,
    *,
    rule: Rule = "egalitarian",
    ballots: ModeName = "sealed",
    auditors: int = 1,
) -> Trial:
    # Every member reads the group's name, and a blind group's operators must not learn the title.
    title = spec.title.strip() if MODES[ballots].operators_read else ""
    group, secrets = trial_group(
        [sheet.owner for sheet in spec.sheets],
        os.urandom,
        name=title[:MAX_NAME_LENGTH] or "Trial",
        rule=rule,
        ballots=ballots,
        auditors=auditors,
    )
    roster = group.at(clock.now())
    roster.require_complete()
    require_countable(roster.terms(None, ""), len(spec.options))
    trial = Trial(folder, group, _file_stems(secrets))
    for name in ("group.toml", "options.json", "keys", "sheets"):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already; choose a new folder")
    try:
        for name in ("keys", "sheets"):
            make_folder(folder / name)
    except OSError as error:
        raise InputError(f"cannot create {folder}: {error.strerror}") from None
    for member, secret in secrets.items():
        save_secret(trial.key(member), secret)
    for sheet in spec.sheets:
        _write_json(trial.sheet(sheet.owner), sheet_document(sheet))
        for name, calendar in sheet.calendars.items():
            if isinstance(calendar, CalendarFile):
                copy = folder.joinpath("sheets", *PureWindowsPath(name).parts)
                make_folder(copy.parent)
                write_bytes(copy, read_bytes(calendar.path))
    _write_json(folder / "options.json", {"title": spec.title, **spec.options.to_document()})
    save_group(trial.group_path, group)
    return trial


def _file_stems(names: Iterable[str]) -> dict[str, str]:
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w .'&-]|^[.-]", "_", name)[:50]
        while fold(stem) in map(fold, stems.values()):
            stem += "_"
        stems[name] = stem
    return stems


def _write_json(path: Path, document: object) -> None:
    write_bytes(path, f"{json.dumps(document, indent=2, ensure_ascii=False)}\n".encode())
