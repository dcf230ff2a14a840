"""Whole commands, from an empty cache and from a full one."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import Cost, facebench, python
from benchmarks.timing import Ratio

_COMMANDS = {name: ("compare", "--protocol", name) for name in ("demo", "pointing04", "orl", "lfw")}
_COMPARED = ("pointing04",)
"""Those that another checkout runs too."""


def measure(against: Path | None = None) -> list[Ratio]:
    """An empty cache includes numba's, so those times include compiling."""
    with TemporaryDirectory() as folder:
        cache = Path(folder)
        ours = min(facebench("--help", cache=cache).seconds for _ in range(5))
        other = min(python("-c", "import sklearn.svm", cache=cache).seconds for _ in range(5))
    ratios = [Ratio("--help against importing scikit-learn", ours, other, "s", "")]
    for name, command in _COMMANDS.items():
        cold, warm = _cold_and_warm(command)
        note = f"at most {cold.gibibytes:.2f} GiB"
        ratios.append(Ratio(f"{name}: full cache against empty", warm, cold.seconds, "s", note))
        if against and name in _COMPARED:
            other_cold, other_warm = _cold_and_warm(command, against)
            title = f"{name}, {{}} cache, against the other checkout".format
            ratios.append(Ratio(title("empty"), cold.seconds, other_cold.seconds, "s"))
            ratios.append(Ratio(title("full"), warm, other_warm, "s"))
    return ratios


def _cold_and_warm(command: tuple[str, ...], checkout: Path | None = None) -> tuple[Cost, float]:
    """Return the first run's cost, and the shortest time of three repeats."""
    with TemporaryDirectory() as folder:
        cold, *warm = (facebench(*command, cache=Path(folder), checkout=checkout) for _ in range(4))
    return cold, min(cost.seconds for cost in warm)
