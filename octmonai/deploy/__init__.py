"""MONAI Deploy applications. They need the App SDK, and only an exported folder imports them."""

import os
import resource
import sys
from importlib.util import find_spec
from pathlib import Path

from octmonai.errors import InputError, print_errors_as_one_line

_STACK_BYTES = 2**25  # what Holoscan asks for


def main(name: str, home: Path) -> None:
    """The entry point of the application that was exported to `home`."""
    print_errors_as_one_line()
    if not find_spec("holoscan"):
        raise InputError(f"the App SDK is missing. Run pip install -r {home / 'requirements.txt'}.")
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    if 0 <= soft < _STACK_BYTES and not 0 <= hard < _STACK_BYTES:
        # Threads get the limit that a program started with, so it starts again.
        resource.setrlimit(resource.RLIMIT_STACK, (_STACK_BYTES, hard))
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])

    from octmonai.deploy.launch import launch

    launch(name, home)
