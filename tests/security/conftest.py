import pytest

from tests.security.secured import PASSWORD, TRUSTED, Secured


@pytest.fixture(scope="session")
def secured(tmp_path_factory):
    cluster = Secured(tmp_path_factory.mktemp("secured"))
    (cluster.folder / "password").write_text(f"{PASSWORD}\n")
    with cluster.kafka:
        cluster.add_user(TRUSTED)
        yield cluster
