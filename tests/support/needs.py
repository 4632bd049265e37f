"""What a test does when the machine lacks something it needs."""

import os
import shutil

import pytest


def missing(reason):
    """Skip, except in CI, where a skipped test would hide a broken set-up."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(name):
    """The path of a program on the PATH."""
    return shutil.which(name) or missing(f"{name} is not on the PATH")
