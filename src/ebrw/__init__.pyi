from .data.tables import read_stimuli as read_stimuli
from .data.trials import read_trials as read_trials
from .decision.choice import ChoiceRule as ChoiceRule
from .decision.counters import Counters as Counters
from .decision.lba import LBA as LBA
from .decision.thresholds import VaryingThreshold as VaryingThreshold
from .decision.walk import RandomWalk as RandomWalk
from .evidence.source import Evidence as Evidence
from .models.automaticity import Automaticity as Automaticity
from .models.boundary import BoundaryDistance as BoundaryDistance
from .models.boundary import BoundaryWalk as BoundaryWalk
from .models.encoding import EBRWPE as EBRWPE
from .models.exemplar import EBRW as EBRW
from .models.exemplar import Recognition as Recognition
from .models.gcm import GCM as GCM
from .models.gcm import GCMRecognition as GCMRecognition
from .models.logical_rules import LogicalRules as LogicalRules
from .models.model import Model as Model
from .models.prototype import PBRW as PBRW
from .models.prototype import Prototype as Prototype
from .parameters import UnavailableError as UnavailableError
from .parameters import parameter as parameter
from .validation.formula import check_formula as check_formula

__version__: str
