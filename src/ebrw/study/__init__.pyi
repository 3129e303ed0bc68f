from .candidate import Candidate as Candidate
from .grid import sweep as sweep
from .model_recovery import recover_models as recover_models
from .parameter_recovery import recover_parameters as recover_parameters
from .resampling import bootstrap as bootstrap
