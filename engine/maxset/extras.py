"""The optional libraries."""

from importlib.util import find_spec

from maxset.errors import MaxsetError


def has_arrow() -> bool:
    return find_spec("pyarrow") is not None


def require_arrow(what: str) -> None:
    if not has_arrow():
        raise MaxsetError(f"{what} needs an extra: pip install 'maxset[tables]'")
