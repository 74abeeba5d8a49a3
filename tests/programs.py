"""Finds the programs that some tests need."""

import os
import shutil

import pytest


def program(name):
    """The path of a program from the Debian package of the same name. Without it the test is skipped, but not in CI."""
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if path is None:
        stop = pytest.fail if os.environ.get("GRIDLENS_NO_SKIPS") else pytest.skip
        stop(f"{name} is not on PATH; install it with `apt-get install {name}`")
    return path
