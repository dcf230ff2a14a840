"""Compare facial analysis methods on equal terms.

The public names are listed in ``__init__.pyi`` and imported on first use, so that the command line
starts without loading scikit-learn.
"""

import copyreg
import importlib
import sys

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# `pipeline` and `registry` are functions with modules of the same name. To keep them apart,
# lazy_loader gives this package a class of its own, which cloudpickle can't send to a worker.
copyreg.pickle(
    type(sys.modules[__name__]), lambda package: (importlib.import_module, (package.__name__,))
)
