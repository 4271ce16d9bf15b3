"""`free_in`: which events count, and which files a sheet may name."""

from pathlib import Path

import pytest

from parley.files import CalendarFolder, load_sheet, load_spec
from parley.mcp.local_tools import local_tools
from parley.protocol import InputError, parse_sheet
from parley.protocol.choice.options import Options
from parley.sandbox.folder import write_trial

MEETING = Path(__file__).parents[2] / "examples/meeting/spec.yaml"
AT_TEN = "DTSTART;TZID=Europe/Oslo:20300325T100000 DTEND;TZID=Europe/Oslo:20300325T110000"
WEEKLY = f"UID:a {AT_TEN} RRULE:FREQ=WEEKLY"
SECOND = "UID:a RECURRENCE-ID:20300401T080000Z DTSTART:20300402T080000Z DURATION:PT1H"


def ics(*events):
    body = " ".join(f"BEGIN:VEVENT {event} END:VEVENT" for event in events)
    return "\n".join(f"BEGIN:VCALENDAR VERSION:2.0 {body} END:VCALENDAR".split())


def document(name="me.ics"):
    hard = [{"attr": "start", "until": "end", "op": "free_in", "value": name}]
    return {"owner": "Ana", "zone": "Europe/Oslo", "hard": hard}


def sheet_with(folder, text):
    (folder / "me.ics").write_text(text)
    return parse_sheet(document(), calendars=CalendarFolder(folder))


def assess(sheet, *spans):
    """Each is a time in 2030, or two with a slash between."""
    ends = [[f"2030-{end}" for end in span.split("/")] for span in spans]
    return sheet.assess(Options.parse([{"start": e[0], "end": e[-1]} for e in ends]))


@pytest.mark.parametrize(
    ("events", "busy", "free"),
    [
        (
            [AT_TEN],
            ["03-25T09:00Z", "03-25T09:00/03-25T12:00", "03-25"],
            ["03-25T11:00", "03-25T09:00/03-25T10:00", "03-24"],
        ),
        ([WEEKLY], ["03-25T09:30Z", "04-01T08:30Z"], ["04-01T09:30Z", "03-18T10:00"]),
        ([f"{WEEKLY};COUNT=2"], ["04-01T10:00"], ["04-08T10:00"]),
        ([f"{WEEKLY} EXDATE:20300401T080000Z"], ["04-08T10:00"], ["04-01T10:00"]),
        ([f"{AT_TEN} RDATE:20300505T080000Z"], ["03-25T10:00", "05-05T10:30"], ["05-05T11:00"]),
        ([WEEKLY, SECOND], ["04-02T10:00"], ["04-01T10:00"]),
        ([WEEKLY, f"{SECOND} STATUS:CANCELLED"], ["04-08T10:00"], ["04-01", "04-02"]),
        ([f"{AT_TEN} TRANSP:TRANSPARENT", f"{AT_TEN} STATUS:CANCELLED"], [], ["03-25"]),
        ([f"{AT_TEN} STATUS:TENTATIVE"], ["03-25T10:00"], []),
        (["DTSTART;VALUE=DATE:20300331"], ["03-30T23:00Z", "03-31T21:59Z"], ["03-31T22:00Z"]),
        (["DTSTART;VALUE=DATE:20000101 RRULE:FREQ=YEARLY"], ["12-31T23:30Z"], ["12-31T22:30Z"]),
        (["DTSTART:20300325T100000 DURATION:PT1H"], ["03-25T09:30Z"], ["03-25T10:30Z"]),
        (["DTSTART:20280101T000000Z DTEND:20320101T000000Z", AT_TEN], ["06-01"], []),
        ([f"UID:a {AT_TEN}", "UID:a DTSTART;VALUE=DATE:20300601"], ["03-25", "06-01"], []),
        ([f"UID:a {AT_TEN}", "UID:a SEQUENCE:1 DTSTART;VALUE=DATE:20300601"], ["06-01"], ["03-25"]),
        ([], [], ["03-25"]),
    ],
)
def test_which_times_are_busy(tmp_path, events, busy, free):
    found = assess(sheet_with(tmp_path, ics(*events)), *busy, *free)
    assert (found.acceptable, found.warnings) == ([False] * len(busy) + [True] * len(free), [])


def test_a_free_busy_export_counts(tmp_path):
    periods = "FREEBUSY:20300325T090000Z/PT1H,20300326T090000Z/20300326T100000Z"
    text = ics(f"{periods} FREEBUSY;FBTYPE=FREE:20300327T090000Z/PT1H")
    sheet = sheet_with(tmp_path, text.replace("VEVENT", "VFREEBUSY"))
    assert assess(sheet, "03-25", "03-26", "03-27").acceptable == [False, False, True]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<html>Sign in</html>", "not an iCalendar file"),
        (ics(AT_TEN)[:-20], "cut short"),
        (ics(AT_TEN, AT_TEN).replace("END:VEVENT\n", "", 1), "cut short"),
        (ics("UID:lunch DTSTART:tomorrow"), "'lunch' has a bad DTSTART"),
        (ics("UID:lunch"), "'lunch' has no DTSTART"),
        (ics(AT_TEN.replace("Europe/Oslo", "Atlantis")), "unknown time zone 'Atlantis'"),
        (ics(f"{AT_TEN} RRULE:FREQ=SECONDLY"), "more often than hourly"),
        (ics(f"{AT_TEN} RRULE:FREQ=OFTEN"), "RRULE"),
    ],
)
def test_a_broken_calendar_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=rf"hard\[0\].value: .*me.ics: .*{words}"):
        sheet_with(tmp_path, text)


def test_a_calendar_is_read_again_and_frees_nothing_while_it_is_broken(tmp_path):
    sheet = sheet_with(tmp_path, ics())
    assert assess(sheet, "03-25", "03-26").acceptable == [True, True]
    (tmp_path / "me.ics").write_text(ics(AT_TEN)[:50])
    broken = assess(sheet, "03-25", "03-26")
    assert (broken.acceptable, len(broken.unjudged)) == ([False, False], 1)
    assert "cut short" in broken.warnings[0]
    (tmp_path / "me.ics").write_text(ics(AT_TEN))
    assert assess(sheet, "03-25", "03-26").acceptable == [False, True]


def test_a_sheet_names_no_file_outside_its_folder(tmp_path):
    (outside := tmp_path / "other.ics").write_text(ics())
    (folder := tmp_path / "own").mkdir()
    (folder / "link.ics").symlink_to(outside)
    for name in (str(outside), "../other.ics", "..\\other.ics", "C:other.ics", "link.ics"):
        with pytest.raises(InputError, match="not in the sheet's folder"):
            parse_sheet(document(name), calendars=CalendarFolder(folder))
    with pytest.raises(InputError, match=r"name of an \.ics file"):
        parse_sheet(document("ana.key"), calendars=CalendarFolder(folder))


async def test_check_party_reads_calendars_only_from_its_folder_and_names_a_misspelling(tmp_path):
    async def check(calendars, **decision):
        tool = next(t for t in local_tools(calendars) if t.name == "parley_check_party")
        return await tool.run({"party": document(), "decision": decision}, None)

    (tmp_path / "me.ics").write_text(ics(AT_TEN))
    with pytest.raises(InputError, match="--calendars"):
        await check(None)
    crossed = await check(CalendarFolder(tmp_path), start="2030-03-25", end="2030-03-25")
    assert (crossed.holds, crossed.unreadable, crossed.warnings) == (False, [], [])
    misspelt = await check(CalendarFolder(tmp_path), start="2030-03-26", ends="2030-03-26")
    assert (misspelt.holds, misspelt.unreadable) == (False, ['start until end free_in "me.ics"'])
    assert "did you mean 'ends'" in misspelt.warnings[0]


def test_a_trial_takes_the_meetings_calendars_along(tmp_path):
    spec = load_spec(MEETING)
    trial = write_trial(tmp_path, spec)
    accepted = [
        load_sheet(trial.sheet(s.owner)).assess(spec.options).acceptable for s in spec.sheets
    ]
    rows = ["".join("+" if each else "-" for each in row) for row in accepted]
    assert rows == ["-+-+-+++", "++--+-++", "+-++++++"]
