import io
import json
import re
import sys
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

import pytest
from rich.console import Console

import maxset
from maxset.changes import detect
from maxset.query import Query
from maxset_consumer.cli.demo import DemoSettings
from maxset_consumer.demo import show
from maxset_consumer.demo.child import ChildFailed
from maxset_consumer.demo.producer import has_turned
from maxset_consumer.demo.screen import LiveScreen
from maxset_consumer.demo.shoppers import HABITS, Shoppers
from maxset_consumer.demo.stories import CAUSE, PARTITIONS, RECORDS_A_SECOND, STORIES, WINDOW
from maxset_consumer.settings import SettingsError, WorkerSettings, load
from tests.client.kit import change_of, running, snapshot_of
from tests.support import command
from tests.support.command import MAXSET
from tests.support.subscriber import read_topic
from tests.support.workers import wait_until


def changes_through(seasons):
    """What the feed reports of the demo's shoppers, given the season of each second."""
    shoppers, window = Shoppers(), maxset.Window(size=WINDOW * PARTITIONS)
    query, margin = Query(min_support=0.03, min_size=2), WorkerSettings.model_fields["change_margin"].default
    window.extend([shoppers.basket("summer") for _ in range(WINDOW * PARTITIONS)])
    reported, baseline = detect(window.view(), query, None, margin)
    for season in seasons:
        window.extend([shoppers.basket(season) for _ in range(RECORDS_A_SECOND)])
        changes, baseline = detect(window.view(), query, baseline, margin)
        reported += changes
    return reported


def test_a_stationary_stream_keeps_the_change_feed_nearly_silent():
    assert len(changes_through(["summer"] * 60)) <= 1


def test_each_seasonal_habit_and_no_other_shows_in_the_change_feed():
    def direction(summer, winter):
        if not (summer and winter):
            return "appeared" if winter else "disappeared"
        return "rose" if winter > summer else "fell"

    seasonal = {habit: direction(**share) for habit, share in HABITS.items() if len(set(share.values())) > 1}
    reported = {(change.items, change.change) for change in changes_through(["winter"] * 6)}
    assert reported >= set(seasonal.items())
    assert all(any(set(items) <= set(habit) for habit in seasonal) for items, _ in reported)


def test_a_story_turns_halfway_or_by_turns():
    assert [has_turned(elapsed, 30) for elapsed in (14, 15, 29)] == [False, True, True]
    assert [has_turned(elapsed, 0) for elapsed in (59, 60, 120)] == [False, True, False]


def test_demo_shows_the_shift_in_plain_tables_and_on_the_page_and_ends():
    meant_for_another_deployment = {"MAXSET_SASL_MECHANISM": "PLAIN", "MAXSET_NAME": "x", "MAXSET_TOP": "1"}
    command = (*MAXSET, "demo", "--seconds", "12", "--page", "--ui-port", "0")
    with running(*command, env=meant_for_another_deployment) as demo:
        address = re.search(r"http://127\.0\.0\.1:\d+", demo.wait_for("Winter has come"))[0]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}/view") as response:
            assert json.load(response)["lists"]["itemsets"]["total"] > 5
        assert demo.process.wait(120) == 0, demo.text
        summer, winter = demo.text.split("Winter has come")
    assert re.search(r"\d%  buns, burgers, charcoal\n", summer)
    assert re.search(r"\d%  cocoa, marshmallows\n", winter)
    assert re.search(r"Z  appeared .* cocoa, marshmallows\n", winter)
    assert len(re.findall(r"Z  (appeared|disappeared|rose|fell)", summer)) <= 1
    assert "\x1b" not in summer + winter


def test_live_screen_fits_the_terminal_and_shows_markup_as_text():
    output = io.StringIO()
    console = Console(file=output, force_terminal=True, force_interactive=True, width=70, height=14)
    with closing(LiveScreen(console)) as screen:
        screen.snapshot(snapshot_of({("[red]x[/]",): 5, ("y" * 500,): 4}))
        screen.changes([change_of([f"item {number}"]) for number in range(30)])
    last_frame = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", output.getvalue().rpartition("\x1b[2K")[2])
    assert "[red]x[/]" in last_frame
    assert "item 29" in last_frame
    assert len(last_frame.splitlines()) <= 14


@pytest.mark.parametrize(
    ("setting", "value", "error", "cause"),
    [
        ("WORKER_FLAGS", ("--topic", "t", "--max-rules", "0"), ChildFailed, "max-rules"),
        ("_START_SECONDS", 0.2, show.DemoFailed, "no snapshot"),
    ],
)
def test_demo_fails_without_a_snapshot(monkeypatch, setting, value, error, cause):
    monkeypatch.setattr(show, setting, value)
    with show.embedded_cluster() as connection, pytest.raises(error, match=cause):
        show.run_show(connection, STORIES["shop"], 5)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux to watch a grandchild")
def test_worker_ends_when_the_demo_is_killed():
    with running(*MAXSET, "demo", "--seconds", "0") as demo:
        demo.wait_for("Summer")
        children = Path(f"/proc/{demo.process.pid}/task/{demo.process.pid}/children")
        command = Path(f"/proc/{int(children.read_text())}/cmdline")
        assert command.read_bytes()
        demo.process.kill()
        with suppress(FileNotFoundError, ProcessLookupError):  # it has ended and been reaped
            wait_until(lambda: not command.read_bytes(), "the worker to end", timeout=5)


def test_produce_only_creates_its_topic_and_goes_on_until_stopped(real_bootstrap, name):
    command = (*MAXSET, "demo", "--produce-only", "--bootstrap", real_bootstrap, "--topic", name)
    with running(*command, "--seconds", "0") as producer:
        producer.wait_for("Sending")
        wait_until(lambda: read_topic(real_bootstrap, name), "baskets")
        producer.process.terminate()
        assert producer.process.wait(60) == 0
        records = read_topic(real_bootstrap, name)
        assert f"Sent {len(records):,} baskets" in producer.text
    assert {record.partition() for record in records} == set(range(PARTITIONS))
    assert all(json.loads(record.value())["items"] for record in records)


def test_produce_only_has_no_default_destination():
    with pytest.raises(SettingsError, match="needs --bootstrap and --topic"):
        load(DemoSettings, {"produce_only": True, "bootstrap": "unused"})


def test_the_logs_story_names_its_incident_once():
    done = command.maxset("demo", "--story=logs", "--seconds=12")
    calm, _, broken = done.stdout.partition("Something has broken")
    assert (done.returncode, "incident" in calm, broken.count("incident opened")) == (0, False, 1)
    assert f"Behind it: {', '.join(map('='.join, CAUSE.items()))}." in broken
