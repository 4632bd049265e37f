import gc
import sys
from typing import NamedTuple

import pytest

from maxset_consumer import cli


class Outcome(NamedTuple):
    out: str
    err: str
    failure: str | None


@pytest.fixture
def maxset(monkeypatch, capfd, tmp_path):
    """Runs the command line in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["maxset", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return Outcome(*capfd.readouterr(), ended.value.code or None)

    thresholds = gc.get_threshold()
    yield run
    gc.set_threshold(*thresholds)
