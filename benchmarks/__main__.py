"""``python -m benchmarks [SECTION...]`` prints each section's ratios as a Markdown table."""

import argparse
import importlib
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import Ratio
from benchmarks.widths import runnable_widths
from facebench.report.formats import write_records

SECTIONS = (
    "kernels",
    "lie",
    "commands",
    "jobs",
    "baseline",
    "workers",
    "cluster",
    "growth",
    "classes",
    "photos",
    "vectors",
    "video",
    "cascade",
    "pairs",
    "search",
    "clustering",
    "gallery",
    "embeddings",
    "functions",
    "sets",
    "page",
    "wider",
)
_COMPARING = ("kernels", "commands", "growth", "gallery")


def main() -> None:
    """Run the sections named, or all. They need Pointing'04, ORL and LFW-a, and an idle machine."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=main.__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--against", type=Path, metavar="CHECKOUT", help=f"for {', '.join(_COMPARING)}: time it too"
    )
    widths = runnable_widths()
    parser.add_argument("--width", choices=widths, help="hold our loops, NumPy and BLAS to this")
    options = parser.parse_args()
    sections, against = options.sections or SECTIONS, options.against
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    if against and not (against / "plugins" / "facebench_methods").is_dir():
        parser.error(f"{against} is no checkout of facebench: it has no plugins folder")
    if variables := widths.get(options.width):  # libraries read them when they are imported
        again = [sys.executable, "-m", "benchmarks", *sys.argv[1:]]
        sys.exit(subprocess.call(again, env=os.environ | variables))
    for section in sections:
        measure = importlib.import_module(f"benchmarks.{section}").measure
        ratios = measure(against and against.resolve()) if section in _COMPARING else measure()
        width = "" if section == "kernels" else f" ({next(iter(widths))})"
        print(f"\n## {section.title()}{width}\n", flush=True)
        write_records(("What", "First", "Second", "Ratio", "Note"), map(_row, ratios), "markdown")


def _row(ratio: Ratio) -> tuple[str, ...]:
    ours, other = (f"{_digits(cost)} {ratio.unit}" for cost in (ratio.ours, ratio.other))
    return ratio.name, ours, other, _digits(ratio.other / ratio.ours), ratio.note


def _digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


if __name__ == "__main__":
    main()
