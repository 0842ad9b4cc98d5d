"""Starts the commands. It imports next to nothing, so that it catches even the earliest Ctrl+C.

`heritage_launcher:NAME` is an entry point that runs `NAME.cli.main`.
"""

import signal
import sys
from collections.abc import Callable
from importlib import import_module


def __getattr__(package: str) -> Callable[[], int]:
    if not package.startswith("heritage_"):
        raise AttributeError(package)

    def launch() -> int:
        # A polite kill unwinds as Ctrl+C does, so drafts and locks are cleared.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return int(import_module(f"{package}.cli").main())
        except KeyboardInterrupt:
            print("interrupted", file=sys.stderr)
            return 130

    return launch
