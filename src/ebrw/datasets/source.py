"""Find, download and verify the files of a public repository at a pinned commit."""

import os
from dataclasses import dataclass
from pathlib import Path

HOST = "https://raw.githubusercontent.com"
CHECKSUMS = Path(__file__).parent


class DataNotFoundError(FileNotFoundError):
    """The data set is not on this machine. The message says how to get it."""


class CorruptDataError(ValueError):
    """The data set is there, but one of its files is missing or is not the published one."""


@dataclass(frozen=True)
class Source:
    """A data set's origin. Its files are listed, with their checksums, in ``<name>.sha256``."""

    name: str
    repository: str
    commit: str

    @property
    def checksums(self) -> dict[str, str]:
        lines = (CHECKSUMS / f"{self.name}.sha256").read_text(encoding="utf-8").splitlines()
        return {file: digest for digest, file in map(str.split, lines)}

    def locate(self, folder: str | Path | None, download: bool) -> Path:
        """The folder that holds every file, verified, at its path in the repository."""
        import pooch

        if folder is not None:
            if root := self._search(Path(folder).expanduser()):
                return self._verified(root, f"Restore it from {self.repository} at commit {self.commit}.")
            if not download:
                raise self._not_found(folder)
        cache = Path(os.environ.get("EBRW_CACHE") or pooch.os_cache("ebrw")).expanduser() / self.name
        if download:
            self._download(cache)
        elif not all((cache / file).is_file() for file in self.checksums):
            raise self._not_found(cache)
        return self._verified(cache, "Pass download=True (or --download) to fetch it again.")

    def _search(self, folder: Path) -> Path | None:
        # A mistyped path is a mistake to report, not an absent data set to skip.
        if not folder.is_dir():
            raise ValueError(f"the data folder {folder} does not exist or is not a folder")
        clone = self.repository.partition("/")[2]
        for place in ("", "original", self.name, f"{self.name}/original", clone):
            if any((folder / place / file).is_file() for file in self.checksums):
                return folder / place
        return None

    def _verified(self, root: Path, remedy: str) -> Path:
        import pooch

        for file, digest in self.checksums.items():
            if not (root / file).is_file():
                raise CorruptDataError(f"{root / file} is missing. {remedy}")
            if pooch.file_hash(str(root / file)) != digest:
                raise CorruptDataError(f"{root / file} is corrupt or edited: its checksum is wrong. {remedy}")
        return root

    def _download(self, cache: Path) -> None:
        import pooch

        base = f"{HOST}/{self.repository}/{self.commit}/"
        store = pooch.Pooch(cache, base, registry=self.checksums)
        for file in store.registry:
            try:
                store.fetch(file)
            except OSError as error:  # includes every error of the requests library
                raise OSError(f"could not download {base}{file} to {cache}: {error}") from error
            except ValueError as error:
                raise CorruptDataError(f"{base}{file} arrived with the wrong checksum; not kept") from error

    def _not_found(self, place: str | Path) -> DataNotFoundError:
        return DataNotFoundError(
            f"The {self.name} data are not in {place}. Pass download=True (or --download) to fetch them, "
            f"or give the folder of a clone of https://github.com/{self.repository} at commit {self.commit}."
        )
