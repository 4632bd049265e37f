import numpy as np
import pytest

from maxset import TimeError, Window


def test_a_missing_time_that_was_cast_to_a_number_is_refused():
    times = np.array(["2026-03-14", "NaT"], "datetime64[s]").astype(np.int64)
    with pytest.raises(TimeError, match="seconds since 1970"):
        Window(duration=60).extend([["tea"], ["jam"]], times)
