"""A password in the registry's URL reaches no message, however the URL is misspelled."""

import pytest

from maxset_topics.records import Registry, ShapeError


@pytest.mark.parametrize(
    "url",
    [
        "me:hunter2@127.0.0.1",
        "http://me:hunter2/x@127.0.0.1",
        "http://me:x,hunter2@127.0.0.1",
        "http://me:[hunter2]@127.0.0.1",
        "http://127.0.0.1,htp://me:hunter2@127.0.0.1",
    ],
)
def test_a_url_that_would_be_misread_is_refused_and_not_quoted(url):
    with pytest.raises(ShapeError, match="--registry-url: expected") as raised:
        Registry(url)
    assert "hunter2" not in str(raised.value)


def test_each_url_of_a_list_is_named_without_its_password():
    registry = Registry("http://me:hunter2@127.0.0.1:1/api, https://me:hun@ter2@[::1]:2")
    assert registry.address == "http://127.0.0.1:1/api, https://[::1]:2"
