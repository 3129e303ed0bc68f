"""Published human data, read from the authors' own files. None of it ships with the package."""

from ebrw.datasets.devraj import devraj2021, devraj2021_stimuli
from ebrw.datasets.donkin import donkin_nosofsky2012
from ebrw.datasets.source import CorruptDataError, DataNotFoundError

__all__ = ["CorruptDataError", "DataNotFoundError", "devraj2021", "devraj2021_stimuli", "donkin_nosofsky2012"]
