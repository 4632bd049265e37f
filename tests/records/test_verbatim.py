import random

import pytest

from maxset_topics.records import Extractor, Shape
from maxset_topics.records.decoding import Decoder
from maxset_topics.records.verbatim import Verbatim

PLAIN = ['"tea"', '"a b"', '"thé"', '"4011"', "4011", "4011.0", "0", "null", '""', '" "', '"x,]"', '"\u2028"']
ODD = ['"t\\u0065a"', '"\\""', "1e3", "1.50", "-0", "true", "[1]", "{}", "9" * 30, "9007199254740993.0"]
ODD += ['"\udcff"', '"\t"', '"\n"', "NaN", "01", f'"{"x" * 5000}"']
WRAPPERS = ['{"items":[%s]}', '{ "id": {"items": 1}, "items" : [ %s\n] }', '\0\0\0\0\1{"items":[%s]}']
BROKEN = [
    '{"items":null,"x":[%s]}',
    '{"items":"a","x":[%s]}',
    '{"items":[%s]',
    '{"x":[%s]}',
    '{"items":{"a":[%s]}}',
]


def outcome(extracted):
    return extracted.baskets.to_lists(), extracted.rows.tolist(), extracted.rejected


@pytest.mark.parametrize("seed", range(4))
def test_a_batch_fares_the_same_as_by_the_general_route(seed):
    rng, taken = random.Random(seed), 0
    shape = Shape(exclude=("0",))
    general = Extractor(Shape(exclude=("0",), where=("never!=x",)))  # a filter that passes everything
    for _ in range(300):
        wrapper, items = rng.choice(WRAPPERS), PLAIN + [rng.choice(ODD)] * rng.randrange(2)
        texts = [
            (rng.choice(BROKEN) if rng.random() < 0.05 else wrapper)
            % rng.choice([",", ", "]).join(rng.choices(items, k=rng.randrange(6)))
            for _ in range(rng.randrange(1, 6))
        ]
        values = [text.encode(errors="surrogateescape") for text in texts]
        assert outcome(Extractor(shape).extract(values)) == outcome(general.extract(values)), values
        taken += Verbatim(shape, Decoder("auto", None)).read(values) is not None
    assert 100 < taken < 280
