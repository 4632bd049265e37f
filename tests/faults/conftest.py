import pytest

import maxset


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """Workers that start together on a cold cache would each compile everything."""
    maxset.warm_up()
