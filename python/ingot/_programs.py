"""The wheel's commands, which hand over to the programs inside the package."""

import os
import sys
from pathlib import Path


def _become(name: str) -> None:
    os.execv(Path(__file__).with_name("bin") / name, sys.argv)


def ingot() -> None:
    _become("ingot")


def ingotexec() -> None:
    _become("ingotexec")
