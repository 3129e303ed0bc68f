"""`ebrw demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for demo.png.")] = Path("ebrw-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Seed of the simulation.")] = 0,
) -> None:
    """Show formulas beside simulation on two designs."""
    from ebrw.demo import run_demo

    for line in run_demo(out, seed):
        typer.echo(line)
