import random
from collections import defaultdict

import numpy as np
import pytest

from maxset.baskets import Baskets
from maxset_consumer.pipeline.joining import JoinedLines
from maxset_consumer.plan import JoinLines
from maxset_topics.batch import Batch


def plainly(lines, closing, horizon):
    baskets = defaultdict(list)
    for origin, (time, group, order, item) in sorted(enumerate(lines), key=lambda line: line[1][0]):
        runs = baskets[group, order]
        last = runs[-1][-1][0] if runs else None
        bucket = closing.bucket_ms
        if last is None or (time // bucket != last // bucket if bucket else time - last > closing.gap_ms):
            runs.append([])
        runs[-1].append((time, origin, item))
    return sorted(
        (run[-1][0], min(line[1] for line in run), group, sorted({line[2] for line in run}))
        for (group, _), runs in baskets.items()
        for run in runs
        if run[-1][0] < horizon
    )


def segment(lines, origins):
    times, groups, orders, items = zip(*(lines[origin] for origin in origins), strict=True)
    baskets = Baskets.encode([[item] for item in items])
    return Batch(baskets, np.array(origins), np.array(times), Baskets.labels(groups), Baskets.labels(orders))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("closing", [JoinLines(gap_ms=7), JoinLines(bucket_ms=20)])
def test_closing_step_by_step_equals_assembling_everything_at_once(seed, closing):
    rng = random.Random(seed)
    lines = [
        (rng.randrange(200), rng.choice("GH"), rng.choice("123"), rng.choice("abcde")) for _ in range(150)
    ]
    unsent, held, closed = set(range(len(lines))), [], []
    for watermark in range(10, 190, 13):
        due = [o for o in sorted(unsent) if lines[o][0] < watermark or rng.random() < 0.05]
        unsent -= set(due)
        held += [segment(lines, due)] if due else []
        horizon = watermark - (closing.gap_ms or watermark % closing.bucket_ms)
        joined = JoinedLines.of(Batch.concat(held), closing)
        baskets, held = joined.closed(horizon), [joined.open_lines(horizon)]
        groups = [group for (group,) in baskets.groups.to_lists()]
        items = map(sorted, baskets.baskets.to_lists())
        closed += zip(baskets.times.tolist(), baskets.origins.tolist(), groups, items, strict=True)
        assert closed == plainly(lines, closing, horizon)
    assert len(closed) > 30
