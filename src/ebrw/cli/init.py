"""`ebrw init`."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ebrw.cli.options import Seed


class Task(StrEnum):
    CATEGORIZATION = "categorization"
    RECOGNITION = "recognition"


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write. No file is overwritten.")],
    task: Annotated[Task, typer.Option(help="The kind of experiment.")] = Task.CATEGORIZATION,
    seed: Seed = 0,
) -> None:
    """Write an example model file, stimuli and simulated trials."""
    from ebrw.project.starter import write_starter

    write_starter(folder, task.value, seed)
    command = ["ebrw", "fit", folder / "model.toml", folder / "trials.csv", "--out", folder / "fit"]
    typer.echo(f"Wrote model.toml, stimuli.csv and a simulated trials.csv to {folder}. Next:")
    typer.echo(f"  {shlex.join(map(str, command))}")
