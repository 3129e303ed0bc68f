"""The command line that the fits to published data share."""

import argparse
from pathlib import Path


def data_folder(name, description):
    """The folder of the data set `name`, from `--data`, which may also name its parent."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help=f"the folder {name}, or its parent")
    given = parser.parse_args().data
    if not given.is_dir():
        parser.error(f"{given} is not a folder")
    return given / name if (given / name).is_dir() else given
