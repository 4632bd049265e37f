"""Keeps the partitions of a re-keyed input in step, and tells the shards how far all of them have come.

Nothing closes or expires until the slowest partition has passed it, so what others read ahead is held.
"""

from collections.abc import Iterable, Mapping

from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.forwarding import ForwardingTask
from maxset_consumer.pipeline.progress import Ends, Progress
from maxset_consumer.pipeline.tasks import Task
from maxset_consumer.pipeline.watermarks import SlowestWatermark
from maxset_consumer.plan import EventTime
from maxset_topics.state import Source, SourceClock


class Pacer:
    """A partition may lead by `lead_allowed`, and by more while the worker's other partitions use less."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._tasks: dict[int, ForwardingTask] = {}
        self._progress = Progress({}, lambda: context.sources.live, context.plan.idle_ms)
        self._watermark = SlowestWatermark(self._progress)

    @property
    def lead_allowed(self) -> int | None:
        rekeying = self._context.plan.rekeying
        if rekeying is None or rekeying.lead is None:
            return None
        return max(rekeying.lead // max(len(self._context.sources.live), 1), 1)

    @property
    def needs_others(self) -> bool:
        """Whether it should be told what other workers have committed."""
        is_shared = 0 < len(self._tasks) < len(self._context.sources.live)
        return is_shared and isinstance(self._context.plan.input.timing, EventTime)

    @property
    def is_pressed(self) -> bool:
        allowed = self.lead_allowed
        return allowed is not None and any(2 * task.state.lead >= allowed for task in self._tasks.values())

    @property
    def has_news(self) -> bool:
        """A clock counts once it is sent. Whether sending now would move the slowest of this worker's."""
        sent = {number: self._watermark.time_of(number) for number in self._tasks}
        read = (max(sent[number], task.state.clock.event_ms) for number, task in self._tasks.items())
        return min(read, default=0) > min(sent.values(), default=0)

    def serve(self, tasks: Iterable[Task]) -> None:
        self._tasks = {task.id.number: task for task in tasks if isinstance(task, ForwardingTask)}

    def allows(self, task: Task) -> bool:
        allowed = self.lead_allowed
        if allowed is None or task.state.lead < allowed:
            return True
        return sum(each.state.lead for each in self._tasks.values()) < allowed * len(self._tasks)

    def hear_committed(self, committed: Mapping[int, tuple[int, int]]) -> None:
        """Each partition's offset and clock. All before them is on the re-keyed topic."""
        for partition, (offset, event_ms) in committed.items():
            known = self._progress.source(partition)
            if partition not in self._tasks and offset >= known.next:
                heard_ms = known.clock.heard_ms if event_ms == known.clock.event_ms else self._context.now_ms
                self._progress.sources[partition] = Source(
                    0, offset, SourceClock(event_ms, True, 0, heard_ms)
                )

    def hear_ends(self, ends: Ends) -> None:
        if self._tasks:
            self.tick()
            self._progress.hear(ends)
            self._watermark.update(self._context.now_ms)

    def tick(self) -> None:
        if not self._tasks:
            return
        self._progress.sources |= {partition: task.sent for partition, task in self._tasks.items()}
        watermark_ms = self._watermark.time_ms
        for task in self._tasks.values():
            task.all_have_reached(watermark_ms)
        # The shards know the sources' own clocks. That one was passed over is news, which any task can bring.
        if watermark_ms > min(map(self._progress.event_ms, self._progress.expected()), default=0):
            next(iter(self._tasks.values())).announce(watermark_ms)
