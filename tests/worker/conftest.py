from contextlib import ExitStack

import pytest

from tests.worker.deployment import Deployment


@pytest.fixture
def deploy(real_bootstrap, name):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Deployment(real_bootstrap, name, **settings))
