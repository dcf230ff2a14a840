"""Finding the programs that some tests need."""

import os
import shutil

import pytest


def program(name):
    """Give the path of a program, or skip the test. In CI, a missing one is a failure."""
    if path := shutil.which(name):
        return path
    reason = f"needs {name} on the PATH"
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
