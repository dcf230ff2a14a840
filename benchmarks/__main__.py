"""``python -m benchmarks [SECTION...]`` prints each section's ratios as a Markdown table."""

import argparse
import importlib
from pathlib import Path

from benchmarks.timing import Ratio
from facebench.report.formats import write_records

SECTIONS = (
    "kernels",
    "commands",
    "baseline",
    "workers",
    "cluster",
    "growth",
    "classes",
    "photos",
    "cascade",
    "pairs",
    "search",
    "embeddings",
    "sets",
    "page",
)


def main() -> None:
    """Run the sections named, or all. They need Pointing'04, ORL and LFW-a, and an idle machine."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=main.__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--against", type=Path, metavar="CHECKOUT", help="kernels: time another checkout's too"
    )
    options = parser.parse_args()
    sections = options.sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    for section in sections:
        measure = importlib.import_module(f"benchmarks.{section}").measure
        ratios = measure(options.against) if section == "kernels" else measure()
        print(f"\n## {section.title()}\n", flush=True)
        write_records(("What", "First", "Second", "Ratio", "Note"), map(_row, ratios), "markdown")


def _row(ratio: Ratio) -> tuple[str, ...]:
    ours, other = (f"{_digits(cost)} {ratio.unit}" for cost in (ratio.ours, ratio.other))
    return ratio.name, ours, other, _digits(ratio.other / ratio.ours), ratio.note


def _digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


if __name__ == "__main__":
    main()
