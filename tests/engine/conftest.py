import pytest


@pytest.fixture
def eager(monkeypatch):
    """Make searches look dear, so that even small windows update."""
    monkeypatch.setattr("maxset.incremental.border.threshold._SEARCH_STEPS", 10**8)
    monkeypatch.setattr("maxset.incremental.border.index._LEAST_BASKETS", 0)
