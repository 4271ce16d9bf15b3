"""The metrics of running daemons, and the alert rules and dashboard that read them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from parley.runtime.programs import Program
from parley.runtime.tasks import together
from tests.broker.tools import http_get
from tests.network import eventually

FOLDER = Path(__file__).parents[2] / "deploy" / "monitoring"
RULES = yaml.safe_load((FOLDER / "alerts.yaml").read_bytes())["groups"][0]["rules"]
PANELS = json.loads((FOLDER / "dashboard.json").read_bytes())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]

# For each alert: a series, its values by the minute when all is well and when not, and how many
# minutes the alert may take.
CASES = [
    ("ParleyDown", "up", "1 0 0 1x9", "0x9", 6),
    ("ParleyDisconnected", "parley_connected", "1 0 0 1x9", "0x9", 6),
    ("ParleyAlarm", 'parley_alarms_total{check="forked"}', "1x9", "0 1x9", 2),
    ("ParleyRefuted", 'parley_confirmations_total{result="refuted"}', "0x9", "0 1x9", 2),
    ("ParleyRefuted", 'parley_events_total{type="refuted"}', "0x9", "0 1x9", 2),
    ("ParleyRetrying", 'parley_retries_total{kind="ballot"}', "0 9x30", "0+1x30", 17),
    ("ParleyBacklog", "parley_backlog", "5000x9 10x20", "5000x30", 16),
    ("ParleyTimeouts", 'parley_decisions_total{status="timeout"}', "0 1x60", "0+1x60", 30),
    ("ParleyInbox", "parley_inbox", "1x99 0 1x200", "1x300", 241),
    ("ParleyDeliveryFailing", "parley_event_wait_seconds", "0+60x10 0x9", "0+60x20", 17),
    ("ParleyEventsSetAside", "parley_events_set_aside", "0x9", "1x9", 1),
]


async def scrape(port):
    families = text_string_to_metric_families((await http_get(port, "/metrics"))[1])
    return [sample for family in families for sample in family.samples]


async def shows(port, **expected):
    async def matches():
        values = {sample.name: sample.value for sample in await scrape(port)}
        return all(values.get(f"parley_{name}") == value for name, value in expected.items())

    await eventually(matches)


async def test_open_decisions_the_inbox_and_the_time_to_decide(network, logged):
    net = await network()
    await net.start("coordinator", metrics="0")
    await net.start("auditor", "Ana", "Bob")
    await net.start("Cara", ask=True)
    port = logged("metrics")[0]["port"]  # the daemons share this process, and so its metrics
    before = next(s.value for s in await scrape(port) if s.name == "parley_decision_seconds_count")
    await shows(port, open_decisions=0, inbox=0, backlog=0)
    client = await net.client()
    for timeout in (600, 600, 0.5):
        await client.propose(net.spec.title, net.spec.options, timeout)
    await shows(port, open_decisions=2, inbox=2, backlog=0, decision_seconds_count=before + 1)


async def test_the_backlog_of_a_daemon_that_is_stuck(network, logged, monkeypatch):
    net = await network()
    client = await net.client()
    for _ in range(40):
        await client.propose(net.spec.title, net.spec.options, 600)
    monkeypatch.setattr("parley.bus.pulls.PullRequests.next", lambda _: (10, b'{"batch":10}'))
    monkeypatch.setattr(
        "parley.bus.consumer.ConsumerLoop._has_room", property(lambda loop: not loop._delivered)
    )
    await net.start("Ana", metrics="0")
    await shows(logged("metrics")[0]["port"], backlog=30)


async def test_every_query_reads_metrics_and_labels_that_exist(network, logged):
    net, samples = await network(), []
    await net.start("Ana", metrics="0")
    port, client = logged("metrics")[0]["port"], await net.client()

    async def scrape_a_watcher():
        await shows(port, events_waiting=0)
        samples.extend(await scrape(port))

    await together(client.deliver(Program("true")), scrape_a_watcher())
    for query in (*QUERIES, *(rule["expr"] for rule in RULES)):
        selectors = re.findall(r"\b((?:parley|process)_\w+|up)\b(\{.*?\})?", query)
        assert selectors, query
        for name, matchers in selectors:
            wanted = dict(re.findall(r'(\w+)="(.*?)"', matchers))
            wanted.pop("job", None)
            grouped = set(re.findall(r"by \((\w+)\)", query)) - {"job"}
            assert name == "up" or any(
                s.name == name and wanted.items() <= s.labels.items() and grouped <= s.labels.keys()
                for s in samples
            ), query


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_each_alert_fires_only_when_it_should_and_each_query_parses(tmp_path):
    rules, tests = {rule["alert"]: rule for rule in RULES}, []
    assert {case[0] for case in CASES} == rules.keys()
    for alert, series, well, ill, minutes in CASES:
        name, labels = series.partition("{")[0], dict(re.findall(r'(\w+)="(.*?)"', series))
        labels["job"] = "parley"
        series = name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"
        kept = {"job": "parley"} if "sum by" in rules[alert]["expr"] else labels
        fired = {
            "exp_labels": kept | rules[alert]["labels"],
            "exp_annotations": rules[alert]["annotations"],
        }
        for values, alerts in ((well, []), (ill, [fired])):
            check = {"eval_time": f"{minutes}m", "alertname": alert, "exp_alerts": alerts}
            given = {"series": series, "values": values}
            tests.append({"interval": "1m", "input_series": [given], "alert_rule_test": [check]})
    parsed = [{"expr": query.replace("$__rate_interval", "5m")} for query in QUERIES]
    tests.append({"interval": "1m", "promql_expr_test": parsed})
    path = tmp_path / "tests.yaml"
    path.write_text(json.dumps({"rule_files": [str(FOLDER / "alerts.yaml")], "tests": tests}))
    ran = subprocess.run(["promtool", "test", "rules", path], capture_output=True, check=False)
    assert ran.returncode == 0, (ran.stdout + ran.stderr).decode()
