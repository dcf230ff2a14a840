"""Taking what to fit from a run."""

from dataclasses import replace
from pathlib import Path

from facebench._progress import log
from facebench.errors import InputError
from facebench.evaluation.recorded import options_for_rows, spec_of
from facebench.evaluation.selection import RowSpec
from facebench.registry import registry
from facebench.results.analysis import best_row
from facebench.results.run import Options, Run


def options_from_run(
    run: Run, folder: Path, requested: Options, method: RowSpec | None, seed: int | None
) -> tuple[Options, RowSpec]:
    """Fill in the options and the method that the user left out, from a run."""
    rows = []
    if method is None:
        setting = requested.settings[0] if requested.settings else None
        row, baseline = best_row(run, setting), registry().default("baseline")
        other_rows = tuple(other for other in run.rows if other.method != baseline)
        if row.method == baseline and other_rows:
            log.warning(
                f"No method of {folder} beats {baseline}, which gives the same answer for every "
                "sample."
            )
            row = best_row(replace(run, rows=other_rows), setting)
        log.info(f"The best method of {folder} is {row.method}.")
        try:
            method = spec_of(row, run.options, requested)
        except InputError as error:
            raise InputError(f"{folder} can't be fitted: {error}. Name a --method.") from None
        rows.append(row)
    else:
        method = method.resolved_in(run.options, {*requested.set, *requested.tune})
    options = replace(
        options_for_rows(run.options, rows, requested),
        settings=requested.settings or run.options.settings[:1],
        seed=run.options.seed if seed is None else seed,
    )
    return options, method
