"""Prometheus sees a rise only in a series that it has seen before."""

import ast
import subprocess
import sys
from pathlib import Path
from typing import get_args

from parley.bus.names import KINDS
from parley.owner.records import State
from parley.protocol.decision.trust import REFUTATIONS
from parley.protocol.log.evidence import Code
from parley.protocol.messages.shapes import Status
from parley.runtime import counters

ROOT = Path(__file__).parents[2]
TYPED = {"CheckFailed", "UnknownKey", "LostKey", "Mismatch"}
SOURCES = [*ROOT.glob("protocol/**/*.py"), *ROOT.glob("services/**/*.py")]


def calls(node):
    return ((ast.unparse(n.func), n.args) for n in ast.walk(node) if isinstance(n, ast.Call))


def words(expression):
    if isinstance(expression, ast.IfExp):
        return words(expression.body) | words(expression.orelse)
    return {expression.value} if isinstance(expression, ast.Constant) else set()


def test_every_label_in_the_source_is_listed():
    codes = {*get_args(Code), *REFUTATIONS}
    for tree in (ast.parse(path.read_bytes()) for path in SOURCES):
        for name, arguments in calls(tree):
            if name in TYPED or name.endswith(".fault"):
                codes |= words(arguments[0])
            elif name == "Refuted":
                codes |= words(arguments[1])
            elif name == "counters.add":
                assert words(arguments[1]) <= set(counters.LABELS[arguments[0].value])
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef) and "CheckFailed" in map(ast.unparse, node.bases):
                codes.update(*(words(a[0]) for name, a in calls(node) if name.endswith("__init__")))
    assert set(counters.LABELS["alarms"]) == set(counters.LABELS["messages_dropped"]) == codes
    for name, labels in ("decisions", get_args(Status)), ("proposals", get_args(State)):
        assert set(counters.LABELS[name]) == set(labels)
    assert set(counters.LABELS["retries"]) == set(KINDS)


def test_a_new_process_exports_every_label_at_zero():
    scrape = (
        "from prometheus_client import generate_latest; from parley.daemon import metrics;"
        "print(generate_latest(metrics._Readings(lambda: None)).decode())"
    )
    lines = subprocess.check_output([sys.executable, "-c", scrape], text=True).splitlines()
    assert 'parley_alarms_total{check="wrong_winner"} 0.0' in lines
    for name, labels in counters.LABELS.items():
        series = [line for line in lines if line.startswith(f"parley_{name}_total{{")]
        assert [line.split()[1] for line in series] == ["0.0"] * len(labels)
