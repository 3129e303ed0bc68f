"""Finished pieces on disk, as lines of JSON.

Each run appends to a file of its own, so runs can share a folder, and a kill can tear only a last line.
"""

import json
import os
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ebrw.jobs.fingerprint import fingerprints
from ebrw.jobs.worker import package_version


class Checkpoint:
    def __init__(self, folder: str | os.PathLike[str], function: Callable[[Any], Any], tasks: Sequence[Any]):
        self._folder = Path(folder)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ValueError(f"checkpoint must be a folder that can be written to: {error}") from error
        version = package_version()
        self._keys = fingerprints((version, function, task) for task in tasks)
        self._file = self._folder / f"pieces-{uuid.uuid4().hex}.jsonl"

    def load(self) -> dict[int, Any]:
        """The saved results, by position among the tasks."""
        wanted = set(self._keys)
        saved = {}
        for file in sorted(self._folder.glob("pieces-*.jsonl")):
            with file.open("rb") as lines:
                for line in lines:
                    with suppress(ValueError, KeyError, TypeError):  # a torn piece is computed again
                        piece = json.loads(line)
                        if piece["key"] in wanted:
                            saved[piece["key"]] = piece["result"]
        return {index: saved[key] for index, key in enumerate(self._keys) if key in saved}

    def save(self, results: dict[int, str]) -> None:
        """Append results that are already JSON text."""
        with self._file.open("a", encoding="utf-8") as file:
            for index, result in results.items():
                file.write(f'{{"key": "{self._keys[index]}", "result": {result}}}\n')
