"""The options that several commands share, and where their output goes."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

CHECKPOINT = "checkpoint"

Workers = Annotated[int | None, typer.Option(min=1, help="The most processes to use. [default: one for each core]")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to use in place of cores.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]
Source = Annotated[Path, typer.Argument(metavar="SOURCE", help="A model file, a saved fit, or a fit's folder.")]
DesignFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of trials to present, in place of the source's own.")
]
TableOut = Annotated[Path | None, typer.Option(metavar="FILE", help="The CSV file to write. [default: stdout]")]


def check_folder(out: Path, names: Iterable[str | Path], inputs: list[Path], trials: list[Path]) -> None:
    """Refuse, before any long work, a folder whose files would replace an input or be taken for trials later."""
    from ebrw.data.output import protect
    from ebrw.data.sources import find_files

    protect([out / name for name in names], [*inputs, *(find_files(trials) if trials else [])])
    if out.resolve() in (path.expanduser().resolve() for path in trials):
        raise ValueError(f"Every table in {out} is read as trials, so results cannot go there. Choose another folder.")


def check_table(out: Path | None, inputs: list[Path]) -> None:
    from ebrw.data.output import protect

    if out is not None:
        protect(out, inputs)
        if not out.name.lower().endswith((".csv", ".csv.gz")):
            raise ValueError(f"The output is CSV, so {out} must end in .csv or .csv.gz.")


def send_table(table: pd.DataFrame, out: Path | None, notes: list[str]) -> None:
    """The table to its file or to stdout, and anything else to stderr."""
    from ebrw.data.output import dump_csv, write_csv

    if out is None:
        dump_csv(table, sys.stdout.buffer)
    else:
        write_csv(table, out)
        notes = [*notes, f"Wrote {len(table):,} rows to {out}"]
    for note in notes:
        typer.echo(note, err=True)
