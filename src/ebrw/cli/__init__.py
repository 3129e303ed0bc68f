"""The `ebrw` command."""

from ebrw.cli.app import main

__all__ = ["main"]
