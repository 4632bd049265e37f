import pytest

from maxset_consumer.settings.base import parse_seconds
from maxset_topics.durations import duration_text

TEXTS = {2_592_000: "30 d", 90_000: "25 h", 5400: "90 min", 10: "10 s", 0.001: "0.001 s", 0: "0 s"}


@pytest.mark.parametrize(("seconds", "text"), [*TEXTS.items(), (2_592_000.5, "2592000.5 s")])
def test_a_duration_is_readable_and_can_be_given_back(seconds, text):
    assert duration_text(seconds) == text
    assert parse_seconds(text) == seconds
