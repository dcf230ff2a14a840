"""Whole commands, from an empty cache and from a full one."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import Cost, facebench, python
from benchmarks.timing import Ratio

_PROTOCOLS = ("demo", "pointing04", "orl", "lfw", "lfw-pairs")


def measure(against: Path | None = None) -> list[Ratio]:
    """An empty cache includes numba's, so those times include compiling."""
    with TemporaryDirectory() as folder:
        cache = Path(folder)
        ours = min(facebench("--help", cache=cache).seconds for _ in range(5))
        other = min(python("-c", "import sklearn.svm", cache=cache).seconds for _ in range(5))
    ratios = [Ratio("--help against importing scikit-learn", ours, other, "s", "")]
    for name in _PROTOCOLS:
        cold, warm = _cold_and_warm(name)
        note = f"at most {cold.gibibytes:.2f} GiB"
        ratios.append(Ratio(f"{name}: full cache against empty", warm, cold.seconds, "s", note))
        if against:
            other_cold, other_warm = _cold_and_warm(name, against)
            title = f"{name}, {{}} cache, against the other checkout".format
            ratios.append(Ratio(title("empty"), cold.seconds, other_cold.seconds, "s"))
            ratios.append(Ratio(title("full"), warm, other_warm, "s"))
    return ratios


def _cold_and_warm(protocol: str, checkout: Path | None = None) -> tuple[Cost, float]:
    """Return the first run's cost, and the shorter time of two repeats."""
    with TemporaryDirectory() as folder:
        command, cache = ("compare", "--protocol", protocol, "--out"), Path(folder, "cache")
        runs = (Path(folder, f"run-{number}") for number in range(3))
        cold, *warm = (facebench(*command, run, cache=cache, checkout=checkout) for run in runs)
    return cold, min(cost.seconds for cost in warm)
