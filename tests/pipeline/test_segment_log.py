import random

import numpy as np

from maxset.baskets import Baskets
from maxset.changes import Baseline
from maxset_consumer.pipeline.baselines import Baselines
from maxset_consumer.pipeline.segment_log import SegmentLog
from maxset_topics import segments
from maxset_topics.batch import Batch
from maxset_topics.state import Checkpoint, StateLog, StateWriter, TaskId

TASK = TaskId("input", 0)


class Stored:
    """A segment log, and what compaction would leave of its records."""

    def __init__(self):
        self.state = Checkpoint(meaning={}, size=None, duration_ms=None, first_offset=0, next_offset=0)
        self.log = StateLog()
        self.writer = StateWriter(TASK, self.state)
        self.segment_log = SegmentLog(self.state.segments, self.writer, self.read)

    def read(self, blobs):
        return [(blob, b"".join(self.log.values[key] for key in TASK.piece_keys(blob))) for blob in blobs]

    def append(self, rows):
        origins = self.state.next_offset + np.arange(rows)
        self.state.next_offset += rows
        self.segment_log.append(Batch(Baskets.labels(list(map(str, origins))), origins, origins))
        self.segment_log.seal()

    def commit(self):
        for key, value in self.writer.drain():
            self.log.apply(key, value)

    def origins(self):
        blobs = [entry.blob for entry in self.log.checkpoint(TASK).segments]
        named = {key for blob in blobs for key in TASK.piece_keys(blob)}
        assert set(self.log.values) == named | {TASK.checkpoint_key}
        batches = [segments.decode(data) for _, data in self.read(blobs)]
        for segment in batches:
            assert segment.baskets.to_lists() == [[str(origin)] for origin in segment.origins]
        return [origin for segment in batches for origin in segment.origins.tolist()]


def test_a_slow_stream_is_kept_whole_in_few_segments():
    stored = Stored()
    for _ in range(1000):
        stored.append(2)
        stored.commit()
    assert stored.origins() == list(range(2000))
    assert len(stored.state.segments) < 3 * 16


def test_a_count_window_stores_its_baskets_and_at_most_as_many_again():
    stored = Stored()
    for _ in range(600):
        stored.append(3)
        stored.segment_log.keep_last(100)
        stored.commit()
        origins, end = stored.origins(), stored.state.next_offset
        assert origins == list(range(origins[0], end))
        assert min(end, 100) <= len(origins) <= 200


def test_a_time_window_drops_the_segments_that_have_expired():
    stored = Stored()
    for _ in range(5):
        stored.append(10)
    stored.segment_log.keep_later_than(19)
    stored.commit()
    assert stored.origins() == list(range(20, 50))


def test_a_sweep_keeps_needed_rows_in_order_and_joins_the_remains():
    stored = Stored()
    for _ in range(6):
        stored.append(40_000)
    stored.commit()
    needed = np.concatenate([np.arange(0, 200_000, 1000), np.arange(205_000, 240_000)])
    assert stored.segment_log.is_wasteful(len(needed))
    stored.segment_log.sweep(needed)
    stored.commit()
    assert stored.origins() == [*range(0, 200_000, 1000), *range(200_000, 240_000)]
    assert len(stored.state.segments) == 2
    stored.segment_log.sweep(needed, thoroughly=True)
    stored.commit()
    assert stored.origins() == needed.tolist()


def test_baselines_come_back_whole_and_a_commit_stores_little_more_than_changed():
    rng, stored, expected, written = random.Random(0), Stored(), {}, 0
    baselines = Baselines(stored.state, stored.writer)
    for step in range(200):
        for key in map(str, rng.sample(range(500), 500 if step == 0 else 5)):
            if step and rng.random() < 0.2:
                baselines.forget(key)
                expected.pop(key, None)
            else:
                expected[key] = Baseline(question=rng.randbytes(50).hex())
                baselines.set(key, expected[key])
        baselines.save()
        before = set(stored.log.values)
        stored.commit()
        written += sum(len(value) for key, value in stored.log.values.items() if key not in before)

        log = StateLog()
        log.values = dict(stored.log.values)
        restored = Baselines(log.checkpoint(TASK), stored.writer)
        restored.load(TASK, log)
        assert {key: restored.get(key) for key in restored.keys_of("")} == expected
        assert set(log.values) == {TASK.checkpoint_key}
    assert written < 4 * 50 * (500 + 5 * 200)
