import pytest

from maxset_consumer.history import merging, revised_lines, spool
from tests.files.conftest import maxset  # noqa: F401


@pytest.fixture(params=["whole", "pieces"])
def any_batching(request, monkeypatch):
    """A short history is also cut up as a long one would be."""
    if request.param == "pieces":
        monkeypatch.setattr(spool, "_PIECE_ROWS", 7)
        monkeypatch.setattr(merging, "_LEAST_AHEAD", 3)
        monkeypatch.setattr(revised_lines, "_SPARE_LINES", 0)
    return request.param
