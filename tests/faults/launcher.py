"""Runs the real command line, with a trap at each step of the commit and, if asked, a planted bug."""

import dataclasses
import functools
import os

from maxset_consumer.kafka.transaction import Transactions
from maxset_topics.records import Extractor
from tests.support.command import environment
from tests.support.forking import Forked

STEPS = ("_begin", "_write", "_send_offsets", "_finish")
MOMENTS = ("before_begin", *(f"after{step}" for step in STEPS))


def set_trap(folder, process_id, moment, signal_number):
    """Return a file that exists until the trap has sprung."""
    draft = folder / f"{process_id}-draft"
    draft.write_text(str(int(signal_number)))
    return draft.rename(folder / f"{process_id}-{moment}")


def spring(folder, moment):
    trap = folder / f"{os.getpid()}-{moment}"
    if trap.exists():
        signal_number = int(trap.read_text())
        trap.unlink()
        os.kill(os.getpid(), signal_number)


def with_traps(step, folder):
    @functools.wraps(step)
    def trapped(*arguments, **options):
        spring(folder, f"before{step.__name__}")
        result = step(*arguments, **options)
        spring(folder, f"after{step.__name__}")
        return result

    return trapped


def with_bug(extract, bug):
    """Lose or double one basket, the first one decoded."""
    planted = False

    def faulty(*arguments, **options):
        nonlocal planted
        found = extract(*arguments, **options)
        if planted or not len(found.baskets):
            return found
        planted = True
        rows = list(range(len(found.baskets)))
        kept = rows[1:] if bug == "lose" else [0, *rows]
        return dataclasses.replace(found, baskets=found.baskets.take(kept), origins=found.origins[kept])

    return faulty


def rig(trap_folder, bug):
    os.nice(10)  # the broker comes first, as it would have a machine of its own
    for name in STEPS:
        setattr(Transactions, name, with_traps(getattr(Transactions, name), trap_folder))
    if bug:
        Extractor.extract = with_bug(Extractor.extract, bug)


def launch(trap_folder, bug, arguments, log_path):
    return Forked(arguments, environment(), log_path, log_path, functools.partial(rig, trap_folder, bug))
