import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from maxset_topics.records.joined import Joined, measured

values = st.none() | st.binary(max_size=4) | st.sampled_from([b",", b"[", b"]"])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(values, min_size=1, max_size=5), min_size=1, max_size=4), st.data())
def test_values_come_back_as_they_went_in(runs, data):
    plain = [value for run in runs for value in run]
    joined = Joined([b",".join(measured(run)[0]) for run in runs], measured(plain)[1])
    assert joined.data.tobytes() == Joined.of(plain).data.tobytes()
    assert list(joined) == [joined[row] for row in range(len(joined))] == plain
    assert joined.texts(2) == [(value or b"")[2:] for value in plain]
    rows = sorted(data.draw(st.sets(st.integers(0, len(plain) - 1))))
    assert list(joined.take(np.array(rows, np.int64))) == [plain[row] for row in rows]
    prefix = (plain[0] or b",")[:2]
    assert joined.have(prefix).tolist() == [value is not None and value.startswith(prefix) for value in plain]
