"""Running `ebrw` commands in this process, on a small made-up study."""

import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pandas as pd
import pytest

from ebrw.cli import main

STIMULI = "stimulus,size,angle,category\ns1,0,0,A\ns2,1,0.2,A\ns3,0.2,1,B\ns4,1,1,B\nt1,0.5,0.4,\n"
SPACE = '[stimuli]\nfile = "stimuli.csv"\ndimensions = ["size", "angle"]\n'


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))

    def refused(self, *words):
        """Whether it ended with one line on stderr that has all these words."""
        return self.status == 1 and self.err.count("\n") == 1 and all(word in self.err for word in words)


def run(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return Ended(stop.value.code, out.buffer.getvalue().decode(), err.getvalue())


def study(folder, model="GCM", rest="", stimuli=STIMULI, name="model.toml"):
    """Write a model file and its stimuli. `rest` follows the keys of [stimuli]."""
    (folder / "stimuli.csv").write_text(stimuli, encoding="utf-8")
    (folder / name).write_text(f'model = "{model}"\n{SPACE}{rest}', encoding="utf-8")
    return folder / name


def simulated(model, *options):
    """Write trials.csv beside a model file."""
    ended = run("simulate", model, "--seed", 1, "--out", model.parent / "trials.csv", *options)
    assert ended.status == 0, ended.err
    return model.parent / "trials.csv"
