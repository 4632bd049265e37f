import random

import numpy as np
import pytest

from maxset.baskets import Baskets
from maxset_topics.batch import Batch, Effect, origins_of
from maxset_topics.segments import StateError, decode, encode, unpack


def contents(segment):
    labels = [column and column.to_lists() for column in (segment.groups, segment.ids)]
    times = None if segment.times is None else segment.times.tolist()
    return segment.baskets.to_lists(), segment.origins.tolist(), times, labels


def random_segment(rng, rows):
    names = rng.choice([3, 300, 70_000])
    partitions = np.array([rng.choice([0, 1, 32_767]) for _ in range(rows)], np.int64)
    return Batch(
        Baskets.encode([[f"é{rng.randrange(names)}" for _ in range(rng.randrange(4))] for _ in range(rows)]),
        origins_of(0, np.arange(rows) * rng.choice([1, 128, 10**6])) + (partitions << 48),
        np.array([1_780_000_000_000 + rng.randrange(-200, 200) for _ in range(rows)], np.int64),
        Baskets.labels([rng.choice(["Leeds", "York"]) for _ in range(rows)]),
        Baskets.labels([str(rng.randrange(50)) for _ in range(rows)]),
    )


@pytest.mark.parametrize("rows", [1, 2, 500, 80_000])
def test_a_segment_comes_back_as_it_was(rows):
    segment = random_segment(random.Random(rows), rows)
    assert contents(decode(encode(segment))) == contents(segment)


def test_row_ids_and_effects_follow_their_baskets():
    effects = np.array(list(Effect)[:4], np.uint8)
    whole = Batch(
        Baskets.encode([["a"], [], [], []]),
        np.array([1, 2, 2, 3]),
        row_ids=Baskets.labels(["7", "8", "7", ""]),
        effects=effects,
    )
    moved = decode(encode(Batch.concat([whole.take(slice(2, 4)), whole.where(effects < Effect.REMOVE)])))
    assert moved.row_ids.to_lists() == [["7"], [""], ["7"], ["8"]]
    assert (moved.effects.tolist(), moved.effects.dtype) == ([2, 3, 0, 1], np.uint8)


def test_a_batch_without_row_ids_is_stored_as_the_first_release_stored_it():
    stored = encode(Batch(Baskets.encode([["a"]]), np.array([1])))
    assert list(unpack(stored, dict)) == ["origins", "times", "baskets", "groups", "ids"]
    assert (decode(stored).row_ids, decode(stored).effects) == (None, None)


def test_baskets_without_any_item_come_back():
    segment = Batch(Baskets.encode([[], []]), np.array([7, 9]))
    assert contents(decode(encode(segment))) == ([[], []], [7, 9], None, [None, None])


def test_no_flipped_byte_or_cut_gives_other_baskets():
    segment = random_segment(random.Random(1), 40)
    data = encode(segment)
    flipped = [data[:at] + bytes([data[at] ^ 0x41]) + data[at + 1 :] for at in range(len(data))]
    noticed = 0
    for damaged in flipped + [data[:at] for at in range(len(data))]:
        try:
            assert contents(decode(damaged)) == contents(segment)
        except StateError:
            noticed += 1
    assert noticed > 1.9 * len(data)


def test_a_newer_format_is_named():
    with pytest.raises(StateError, match="newer maxset"):
        decode(b"\x02" + encode(random_segment(random.Random(1), 3))[1:])
