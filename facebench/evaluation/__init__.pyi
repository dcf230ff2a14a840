from .loading import load_experiment as load_experiment
from .memory import refuse_if_too_large as refuse_if_too_large
