"""A short, seeded run of every fault, and proof that the judge can fail."""

import pytest
from msgspec.structs import replace

from maxset_topics.messages import Span
from tests.faults import campaign
from tests.faults.faults import FAULTS
from tests.faults.judge import judge
from tests.faults.modes import MODES

pytestmark = pytest.mark.timeout(900)

SEED = 1
DEPLOYMENTS = {
    "plain": "classic",
    "landmark": "consumer",
    "time": "classic",
    "group-by": "consumer",
    "basket-by": "classic",
}
BUGS = ("lose", "double")


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    plans = campaign.deal(
        len(FAULTS), [(MODES[name], protocol) for name, protocol in DEPLOYMENTS.items()], SEED
    )
    plans += [campaign.Plan(MODES["landmark"], "classic", [], bug) for bug in BUGS]
    with campaign.private_kafka() as kafka:
        found = campaign.run(kafka, tmp_path_factory.mktemp("faults"), plans, SEED, len(plans))
        return dict(zip([*DEPLOYMENTS, *BUGS], found, strict=True))


def failed_checks(history):
    return {problem.partition(":")[0] for problem in judge(history)}


@pytest.mark.parametrize("mode", DEPLOYMENTS)
def test_every_promise_holds_under_faults(histories, mode):
    history = histories[mode]
    assert judge(history) == []
    assert all((history.snapshots, history.rejected, history.requests, history.changes))


def test_every_kind_of_fault_was_injected(histories):
    assert {fault for history in histories.values() for fault in history.faults} == set(FAULTS)


@pytest.mark.parametrize("bug", BUGS)
def test_the_judge_catches_a_worker_that_loses_or_doubles_one_basket(histories, bug):
    assert failed_checks(histories[bug]) == {"exactness"}


def swap_a_basket(history):
    """The same number of baskets, but one of them is not what the worker read."""
    record = next(record for record in reversed(history.records) if record.items)
    return {"records": [*(r for r in history.records if r != record), replace(record, items={"caviar"})]}


def empty_a_window(history):
    """A snapshot that is true of the offsets that it names, but names too few."""
    last = history.snapshots[-1]
    offsets = {partition: Span(span.next, span.next) for partition, span in last.offsets.items()}
    emptied = replace(last, offsets=offsets, baskets=0, min_count=1, itemsets=[])
    return {"snapshots": [*history.snapshots[:-1], emptied]}


FORGERIES = {
    "a swapped basket": ("exactness", swap_a_basket),
    "a window that is not full": ("exactness", empty_a_window),
    "an old snapshot again": ("progress", lambda h: {"snapshots": h.snapshots + h.snapshots[:20]}),
    "an offset left behind": ("ending", lambda h: {"committed": h.committed | {0: h.committed[0] - 1}}),
    "a rejection lost": ("rejections", lambda h: {"rejected": h.rejected[1:]}),
    "a rejection doubled": ("rejections", lambda h: {"rejected": h.rejected + h.rejected[:1]}),
    "a request ignored": ("answers", lambda h: {"answered": h.answered - {h.requests[0].request_id}}),
    "a change lost": ("change_feed", lambda h: {"changes": h.changes[1:]}),
    "a change repeated": ("change_feed", lambda h: {"changes": h.changes + h.changes[:1]}),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_the_judge_catches_a_forged_history(histories, forgery):
    check, forge = FORGERIES[forgery]
    assert check in failed_checks(replace(histories["plain"], **forge(histories["plain"])))
