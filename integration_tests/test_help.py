"""Every command's help: it has an example that parses, needs no Unicode and loads no framework."""

import os
import re
import shlex
import subprocess
import sys
from importlib import import_module

import pytest
from cyclopts import App

COMMANDS = {
    "candidates": "propose",
    "damage": "train compare classify map evaluate export",
    "eval": "audit split classes boxes blind hit-rate",
    "motif": "recognize classify pseudo-label train compare evaluate export",
    "style": "train compare detect classify evaluate export",
    "survey": "run demo review teach search export labels fetch",
}
EVERY = [(package, name) for package, names in COMMANDS.items() for name in ["", *names.split()]]


class ParsedError(BaseException):
    pass


@pytest.mark.parametrize(("package", "command"), EVERY)
def test_the_example_in_the_help_parses(package, command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    main, parse = import_module(f"heritage_{package}.cli").main, App.parse_args
    assert main([*command.split(), "--help"]) == 0
    text = capsys.readouterr().out
    examples = re.search(rf"For example:\n((?: +heritage-{package} {command}.*\n)+)\n", text)

    def stop(*arguments):
        raise ParsedError(parse(*arguments))

    monkeypatch.setattr(App, "parse_args", stop)
    for example in examples[1].splitlines():
        with pytest.raises(ParsedError):
            main(shlex.split(example)[1:])


def test_help_is_plain_ascii_on_a_console_without_unicode_and_loads_no_framework():
    script = f"""
import importlib, sys
for package, command in {EVERY}:
    assert importlib.import_module(f"heritage_{{package}}.cli").main([*command.split(), "-h"]) == 0
frameworks = "keras", "matplotlib", "ray", "sklearn", "torch", "transformers", "ultralytics"
assert not [name for name in frameworks if name in sys.modules]
"""
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(b"Usage:") == len(EVERY)
    assert not re.search(rb"\\[ux]", result.stdout)
