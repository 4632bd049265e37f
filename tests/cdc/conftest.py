from tests.files.conftest import maxset  # noqa: F401
