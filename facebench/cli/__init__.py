"""The command line. It parses, calls the Python API and prints.

Nothing here imports NumPy or scikit-learn until a command runs, so that ``--help`` is quick.
"""

from facebench.cli.app import main
from facebench.cli.options import Format, FormatOption, JobsOption, PluginOption, VerboseOption

__all__ = ["Format", "FormatOption", "JobsOption", "PluginOption", "VerboseOption", "main"]
