"""Says which input a window holds, so that anyone can recompute its snapshot."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from maxset.view import View
from maxset_consumer.settings import WorkerSettings
from maxset_topics.messages import Gap, Snapshot, Span, TimeBounds
from maxset_topics.segments import offsets_of, partitions_of


class Subject(NamedTuple):
    """A frozen window, and the part of its snapshot that needs no mining."""

    view: View
    cover: Snapshot


def cover(view: View, header: Snapshot, clock_ms: int, settings: WorkerSettings) -> Subject:
    """`header` has all the offsets read and all the gaps met. Narrow them to those that the view concerns."""
    size, duration_ms = settings.window
    origins = view.positions
    partitions = partitions_of(origins)
    spans = header.offsets
    if not settings.basket_by:  # an assembled basket's origin is only one of its lines
        firsts = np.full(max(spans, default=0) + 1, np.iinfo(np.int64).max)
        np.minimum.at(firsts, partitions, offsets_of(origins))
        spans = {
            number: Span(min(int(firsts[number]), span.next), span.next) for number, span in spans.items()
        }

    def concerns(gap: Gap) -> bool:
        if duration_ms:
            return gap.noticed_ms > clock_ms - duration_ms
        held = view.baskets if settings.rekeys else int(np.count_nonzero(partitions == gap.partition))
        return not size or held < size or spans[gap.partition].first <= gap.first

    narrowed = replace(
        header,
        topic=settings.topic,
        offsets=spans,
        gaps=[gap for gap in header.gaps if concerns(gap)],
        time_bounds=TimeBounds(clock_ms - duration_ms, clock_ms) if duration_ms and clock_ms else None,
    )
    return Subject(view, narrowed)
