"""`maxset check`: what a worker with these settings would find and do. It commits and creates nothing."""

from collections.abc import Iterable, Mapping
from itertools import chain

from pydantic import Field

from maxset_consumer.cli.check_records import latest_records, try_records
from maxset_consumer.cli.check_state import try_deploying
from maxset_consumer.connection import Connection
from maxset_consumer.kafka.cluster import Cluster
from maxset_consumer.kafka.inputs import find_inputs
from maxset_consumer.kafka.rights import require_rights
from maxset_consumer.settings.inputs import matches
from maxset_consumer.settings.worker import Proposal, WorkerSettings
from maxset_consumer.tables import printable
from maxset_topics import layout
from maxset_topics.durations import duration_text
from maxset_topics.layout import TopicFacts


class CheckSettings(WorkerSettings):
    """Check"""

    sample: int = Field(200, ge=1, le=100_000, description="About how many of the latest records to try.")


def check(analyses: list[CheckSettings]) -> None:
    """Try the worker's settings on the cluster and the latest records, and say what they would change."""
    proposal = Proposal(analyses)
    _report("Settings", map(_summary, analyses))
    connection = Connection(proposal.worker)
    _report("Connection", [proposal.worker.bootstrap])
    extractors = (reading.extractor() for analysis in analyses for reading in analysis.readings)
    if registry := next(filter(None, (extractor.registry for extractor in extractors)), None):
        registry.ping()
        _report("Registry", [registry.address])
    inputs = find_inputs(connection, proposal)
    _report("Input", (f"{name}, partitions: {facts.partitions}" for name, facts in inputs.items()))
    if not connection.embedded:  # there, to ask about a topic is to create it
        cluster = _check_topics(connection, proposal, inputs)
        _report("Deploying", try_deploying(cluster))
    _check_records(connection, analyses, inputs)


def _report(subject: str, findings: Iterable[str]) -> None:
    for finding in findings:
        print(f"{subject:<12}{printable(finding)}", flush=True)
        subject = ""


def _summary(settings: CheckSettings) -> str:
    name = f"{settings.analysis_name}: " * bool(settings.analysis)
    return f"{name}window {settings.shown_window}, a snapshot every {duration_text(settings.every)}"


def _check_topics(connection: Connection, proposal: Proposal, inputs: Mapping[str, TopicFacts]) -> Cluster:
    cluster, own = (
        Cluster(connection, proposal),
        proposal.own_topics(sum(f.partitions for f in inputs.values())),
    )
    for topic in own:
        finding = "is to be created"
        if facts := connection.describe(topic.name):
            cluster.own[topic.role] = facts
            outdated = layout.check_config(connection.admin, topic, connection.timeout)
            finding = f"needs {layout.spelt(outdated)}" if outdated else "exists"
        _report(topic.role.capitalize(), [f"{topic.name} {finding}"])
    require_rights(cluster, inputs, own)
    return cluster


def _check_records(
    connection: Connection, analyses: list[CheckSettings], inputs: Mapping[str, TopicFacts]
) -> None:
    for topic, facts in inputs.items():
        messages = latest_records(connection, topic, facts.partitions, analyses[0].sample)
        readers = [analysis for analysis in analyses if matches(analysis.topic, topic)]
        for analysis in readers:
            alike = [other for other in readers if other.reading(topic) == analysis.reading(topic)]
            if alike[0] is analysis:
                names = ", ".join(other.analysis_name for other in alike)
                heading = [f"{topic}{f', for {names}' * bool(names)}"] * (bool(names) or len(inputs) > 1)
                _report(
                    "Records", chain(heading, try_records(analysis.reading(topic).extractor(topic), messages))
                )
