from .scaling import mds as mds
from .sequences import need_odds as need_odds
from .sequences import power_law_sequence as power_law_sequence
from .sequences import presentation_curves as presentation_curves
from .sequences import trial_segments as trial_segments
from .sequences import uniform_sequence as uniform_sequence
from .tables import read_table as read_table
