"""The dashboard and the alerts ask only for what a worker exports, and the alerts fire when they should."""

import json
import re
from pathlib import Path

import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase

from maxset_consumer.pipeline import metrics
from tests.deploy.rendering import DEPLOY, output_of

MONITORING = DEPLOY / "monitoring"
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())
(GROUP,) = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"]
# Each query, with the text that is filled in from its labels.
QUERIES = [
    *(
        (each["expr"], each.get("legendFormat", ""))
        for panel in DASHBOARD["panels"]
        for each in panel["targets"]
    ),
    *((rule["expr"], rule["annotations"]["summary"]) for rule in GROUP["rules"]),
]
TARGET_LABELS = {"job", "instance", "namespace"}
KEYWORDS = {"and", "or", "unless", "offset"}
# Prometheus adds the first, and its client library the others.
STANDARD = {"up": set(), "process_resident_memory_bytes": set(), "process_cpu_seconds_total": set()}


def exported():
    """{series name: its labels}"""
    series = dict(STANDARD)
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            (family,) = metric.describe()
            suffix = {"counter": "_total", "gauge": "", "histogram": "_bucket"}[family.type]
            series[family.name + suffix] = {*metric._labelnames, *(["le"] if suffix == "_bucket" else [])}
    return series


def unknown_names(query, text=""):
    grouping = r"\b(?:by|ignoring) \(([^)]*)\)"
    bare = re.sub(rf"{grouping}|\{{.*?\}}|\[.*?\]", "", query)
    names = set(re.findall(r"\b[a-z_]\w*\b(?! *\()", bare)) - KEYWORDS
    assert names, query
    labels = {
        *re.findall(r"\w+", " ".join(re.findall(grouping, query))),
        *re.findall(r"(\w+)(?:=~?|![=~])\"", query),
        *re.findall(r"\{\{ *(?:\$labels\.)?(\w+)", text),
    }
    series = exported()
    return (names - series.keys()) | labels.difference(
        TARGET_LABELS, *(series.get(name, ()) for name in names)
    )


def test_queries_use_only_metrics_and_labels_that_exist():
    assert {query: unknown for query, text in QUERIES if (unknown := unknown_names(query, text))} == {}


@pytest.mark.parametrize(
    ("query", "unknown"),
    [
        ("rate(maxset_records[5m])", "maxset_records"),
        ("sum by (reason) (maxset_records_total)", "reason"),
        ('maxset_lag_records{shard="1"} > 0', "shard"),
    ],
)
def test_the_check_catches_a_planted_name(query, unknown):
    assert unknown_names(query) == {unknown}


def test_prometheus_accepts_its_configuration_and_the_dashboards_queries(tmp_path):
    assert "SUCCESS" in output_of("promtool", "check", "config", MONITORING / "prometheus.yaml")
    rules = [
        {"record": f"query_{number}", "expr": query.replace("$__rate_interval", "1m")}
        for number, (query, _) in enumerate(QUERIES)
    ]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(QUERIES)} rules found" in output_of("promtool", "check", "rules", tmp_path / "rules.yaml")


def test_alerts_fire_on_trouble_and_only_then():
    assert "SUCCESS" in output_of("promtool", "test", "rules", Path(__file__).with_name("alert_cases.yaml"))
