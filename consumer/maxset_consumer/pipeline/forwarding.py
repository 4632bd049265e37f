"""The task of an input partition whose baskets are re-keyed."""

from collections import deque

import numpy as np

from maxset_consumer.pipeline.context import Context
from maxset_consumer.pipeline.outbox import Outgoing
from maxset_consumer.pipeline.records import Records
from maxset_consumer.pipeline.tasks import InputTask
from maxset_topics import segments
from maxset_topics.batch import Batch, offsets_of
from maxset_topics.messages import SAFE_MESSAGE_BYTES, Span
from maxset_topics.state import Checkpoint, Forwarded, Source, SourceClock, TaskId


class ForwardingTask(InputTask):
    """Sends every shard its share, and how far this partition has been read even if the share is empty."""

    def __init__(self, task_id: TaskId, state: Checkpoint, context: Context) -> None:
        super().__init__(task_id, state, context)
        self.sent = Source(state.first_offset, state.next_offset, SourceClock())
        self._watermark_ms = 0
        self._sent_watermark_ms: int | None = None
        self._ahead = deque([(state.clock.event_ms, state.lead)])  # the lead, by the clock after each batch

    def ingest(self, records: Records) -> None:
        super().ingest(records)
        self._ahead.append((self.state.clock.event_ms, len(records)))
        self.state.lead += len(records)

    def all_have_reached(self, time_ms: int) -> None:
        while self._ahead and self._ahead[0][0] <= time_ms:
            self.state.lead -= self._ahead.popleft()[1]

    def announce(self, watermark_ms: int) -> None:
        """Have the shards told that every partition has come this far."""
        self._watermark_ms = watermark_ms

    def pass_over(self, offset: int, written_ms: int) -> None:
        super().pass_over(offset, written_ms)
        self.sent = Source(self.sent.start, offset, self.sent.clock)  # the shards see the jump

    def pass_on(self, batch: Batch | None) -> None:
        reached = self.state.source
        if (reached, self._watermark_ms) == (self.sent, self._sent_watermark_ms):
            return
        shares = {self.context.shards[0]: batch} if batch else {}
        if batch and batch.groups is not None:
            shares = batch.split(self.context.shards_of(batch.groups.names)[batch.groups.items])
        for shard in self.context.shards:
            self._send(shard, shares.get(shard), Span(self.sent.next, reached.next), reached.clock)
        self.sent, self._sent_watermark_ms = reached, self._watermark_ms

    def _send(self, shard: int, share: Batch | None, span: Span, clock: SourceClock) -> None:
        context, state = self.context, self.state
        data = segments.encode(share) if share else None
        if share and data and len(data) > SAFE_MESSAGE_BYTES:
            if half := len(share) // 2:
                middle = int(offsets_of(share.origins)[half])
                half = (
                    int(np.searchsorted(offsets_of(share.origins), middle)) or half
                )  # between records, if it can
                self._send(shard, share.take(slice(half)), Span(span.first, middle), self.sent.clock)
                self._send(shard, share.take(slice(half, None)), Span(middle, span.next), clock)
                return
            detail = f"its items take more than {SAFE_MESSAGE_BYTES:,} bytes compressed: too many to re-key"
            context.reject_origins(share.origins, "too_large", detail)
            data = None
        forwarded = Forwarded(
            source=self.id.number,
            sources=len(context.sources.live),
            start=state.first_offset,
            since=span.first,
            next=span.next,
            clock=clock,
            segment=data,
            loading_until=state.loading_until,
            watermark_ms=self._watermark_ms,
            lost_ms=state.gaps[-1].noticed_ms if state.gaps else 0,
        )
        key = str(context.number) if context.number else None
        context.outbox.add(Outgoing("rekeyed", key, segments.pack(forwarded), shard))
