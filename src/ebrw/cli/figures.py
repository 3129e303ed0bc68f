"""`ebrw figures`."""

from pathlib import Path
from typing import Annotated

import typer


def figures(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for each figure's PNG, PDF and CSV.")] = Path(
        "ebrw-figures"
    ),
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="Folder that holds the human data sets.")] = None,
    download: Annotated[bool, typer.Option("--download", help="Fetch the public data sets that are missing.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Draw only this: chapter_7_5, chapter or devraj, say. Can be repeated."),
    ] = None,
) -> None:
    """Draw the figures of the two papers from the models."""
    from ebrw.data.output import protect
    from ebrw.figures.catalogue import plates

    protect(out / "figure.png", ())
    notes: list[str] = []
    for plate in plates(data, download, only or (), notes.append):
        plate.save(out)
        typer.echo(f"Wrote {out / plate.name}.png, .pdf and .csv")
    for note in notes:
        typer.echo(f"\n{note}")
