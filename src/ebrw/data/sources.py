"""From paths, folders and glob patterns to a list of files."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ebrw.data.tables import WORKBOOK_SUFFIXES

_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", *WORKBOOK_SUFFIXES)

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def find_files(source: Paths) -> list[Path]:
    """The files that `source` names, each once; those of a folder or pattern in natural order."""
    files: dict[Path, Path] = {}
    for path in as_paths(source):
        path = path.expanduser()
        if path.is_dir():
            found = _visible(file for file in path.iterdir() if file.name.lower().endswith(_SUFFIXES))
        else:
            found = [path] if path.exists() else _visible(map(Path, glob.glob(str(path), recursive=True)))
        if not found:
            problem = "the folder has no CSV, TSV or Excel files" if path.is_dir() else "no such file"
            raise ValueError(f"{path}: {problem}.")
        for file in found:
            files.setdefault(file.resolve(), file)
    if not files:
        raise ValueError("No trial files were given.")
    return list(files.values())


def file_labels(files: list[Path]) -> list[str]:
    """A different label for each file: its name, with folders and suffix only where needed."""
    absolute = [Path(os.path.abspath(file)) for file in files]
    stems = [Path(re.sub(r"(?i)\.gz$", "", file.name)).stem for file in absolute]
    if len(set(stems)) == len(files):
        return stems
    common = os.path.commonpath(absolute)
    return [file.relative_to(common).as_posix() for file in absolute]


def _visible(paths: Iterable[Path]) -> list[Path]:
    # macOS and Excel leave "._name" and "~$name" beside the real file.
    files = [path for path in paths if path.is_file() and not path.name.startswith((".", "~$"))]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
