"""Taking what to fit from a run."""

from dataclasses import replace
from pathlib import Path

from facebench._progress import log
from facebench.errors import InputError
from facebench.evaluation.recorded import options_for_rows
from facebench.evaluation.selection import recorded_method
from facebench.pipeline.chains import MethodLike
from facebench.registry import registry
from facebench.results.analysis import best_row
from facebench.results.run import Options, Run


def options_from_run(
    run: Run, folder: Path, given: Options, method: MethodLike | None, seed: int | None
) -> tuple[Options, MethodLike]:
    """Take a run's options, where the user gave none. They say already where its data is now."""
    rows = []
    if method is None:
        setting, trivial = next(iter(given.settings), None), registry().default("baseline")
        row = best_row(run, setting)
        if row.method == trivial and (others := [r for r in run.rows if r.method != trivial]):
            log.warning(f"No method of {folder} beats {trivial}, which ignores the samples.")
            row = best_row(replace(run, rows=tuple(others)), setting)
        log.info(f"The best method of {folder} is {row.method}.")
        try:
            method = recorded_method(row.chain, run.options)
        except InputError as error:
            raise InputError(f"{folder} can't be fitted: {error}. Name a --method.") from None
        rows.append(row)
    options = replace(
        options_for_rows(run.options, rows, given),
        settings=given.settings or run.options.settings[:1],
        seed=run.options.seed if seed is None else seed,
    )
    return options, method
