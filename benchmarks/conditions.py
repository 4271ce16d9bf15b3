"""How long a sheet with every kind of condition takes, and one with a large calendar."""

import random
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from parley.cli.terminal import print_table
from parley.files import CalendarFolder
from parley.protocol import parse_sheet
from parley.protocol.choice.options import Options

FREE = {"attr": "start", "until": "end", "op": "free_in", "value": "me.ics"}
HOURS = ["Mon-Fri 09:00-17:00", "Sat 22:30-01:30"]
SHEET = {
    "owner": "Finance",
    "zone": "Europe/Oslo",
    "define": {"total": "price * qty"},
    "hard": [
        {"attr": "total", "op": "<=", "value": 200000},
        {"any": [{"attr": "certs", "op": "has", "value": c} for c in ("ISO 27001", "SOC 2")]},
        {
            "if": {"attr": "terms", "op": "==", "value": "net-60"},
            "then": {"attr": "price", "op": ">=", "value": 420},
        },
        {"attr": "start", "until": "end", "op": "within", "value": HOURS},
        FREE,
        {"attr": "nuts", "op": "blank"},
    ],
    "utility": [
        {"attr": "total", "direction": "lower", "lo": 100000, "hi": 200000, "weight": 3},
        {"when": {"attr": "start", "op": "within", "value": ["10:00-15:00"]}},
    ],
    "walk_away": 0.4,
}
_START = datetime(2030, 1, 1, tzinfo=UTC)


def slots(count: int, minutes: int) -> list[dict]:
    starts = (_START + timedelta(minutes=minutes * n) for n in range(count))
    return [{"start": s.isoformat(), "end": (s + timedelta(hours=1)).isoformat()} for s in starts]


def offers(times: list[dict]) -> list[dict]:
    rng = random.Random(1)
    return [
        {
            "price": rng.randrange(30000, 60000) / 100,
            "qty": rng.randrange(200, 500),
            "certs": rng.choice([["ISO 27001"], ["SOC 2", "PCI"], [], "PCI, SOC 2"]),
            "terms": rng.choice(["net-30", "net-60"]),
            "nuts": rng.choice([None, "", "walnut"]),
            **times[n % len(times)],
        }
        for n in range(250_000)
    ]


def calendar(count: int) -> str:
    """One event in a hundred repeats weekly, ten times."""
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Parley//Benchmark//EN"]
    for n in range(count):
        start = _START + timedelta(minutes=150 * n)
        lines += ["BEGIN:VEVENT", f"UID:{n}", "DTSTAMP:20300101T000000Z", f"SUMMARY:Event {n}"]
        for name, at in (("DTSTART", start), ("DTEND", start + timedelta(minutes=30))):
            lines.append(f"{name};TZID=Europe/Oslo:{at:%Y%m%dT%H%M%S}")
        lines += ["RRULE:FREQ=WEEKLY;COUNT=10"] * (n % 100 == 0) + ["END:VEVENT"]
    return "\r\n".join([*lines, "END:VCALENDAR", ""])


def measure(name: str, sheet: dict, events: int, listed: list[dict]) -> list[str]:
    options = Options.parse(listed)
    with TemporaryDirectory() as folder:
        Path(folder, "me.ics").write_text(calendar(events), newline="")
        started = time.process_time()
        assessment = parse_sheet(sheet, calendars=CalendarFolder(folder)).assess(options)
        seconds = time.process_time() - started
    return [name, f"{seconds:.2f} s", f"{sum(assessment.acceptable):,}"]


def main() -> None:
    busy = {"owner": "Ana", "zone": "Europe/Oslo", "hard": [FREE]}
    rows = [
        measure("10,000 events, 10,000 slots", busy, 10_000, slots(10_000, 150)),
        measure("250,000 offers, 10,000 slots", SHEET, 200, offers(slots(10_000, 30))),
        measure("250,000 offers, each at its own time", SHEET, 200, offers(slots(250_000, 2))),
    ]
    print_table(["Loading and assessing", "CPU time", "Accepted"], rows)


if __name__ == "__main__":
    main()
