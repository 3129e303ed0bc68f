"""A working example to start from."""

from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from ebrw import designs
from ebrw.data.output import atomic, protect, write_csv
from ebrw.project.model_file import read_model_file

FILES = ("model.toml", "stimuli.csv", "trials.csv")


def write_starter(folder: Path, task: str, seed: int) -> None:
    """Write the template for `task`, its stimuli, and trials simulated from it. No existing file is replaced."""
    for name in FILES:
        if (folder / name).exists() or (folder / name).is_symlink():
            raise ValueError(f"{folder / name} already exists, and init never overwrites. Choose another folder.")
    protect([folder / name for name in FILES], ())
    stimuli = designs.twelve_colours()
    # Made aside, so that an interruption of the simulation leaves nothing to block a second try.
    with TemporaryDirectory() as scratch:
        model, table, trials = made = [Path(scratch) / name for name in FILES]
        model.write_bytes((files("ebrw.project") / "templates" / f"{task}.toml").read_bytes())
        write_csv(stimuli if task == "categorization" else stimuli.drop(columns="category"), table)
        file = read_model_file(model)
        write_csv(file.design.simulate(file.model, seed=seed).round({"rt": 4}), trials)
        for path in made:
            with atomic(folder / path.name) as temporary:
                temporary.write_bytes(path.read_bytes())
