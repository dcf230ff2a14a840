"""Taking what to fit from a run."""

from dataclasses import replace
from pathlib import Path

from facebench._progress import log
from facebench.errors import InputError
from facebench.evaluation.loading import PREFIX
from facebench.evaluation.selection import recorded_method
from facebench.pipeline.chains import MethodLike
from facebench.registry import registry
from facebench.results.analysis import best_row
from facebench.results.run import Options, Run


def options_from_run(
    run: Run, folder: Path, given: Options, method: MethodLike | None, seed: int | None
) -> tuple[Options, MethodLike]:
    """Take a run's options, where the user gave none. They say already where its data is now."""
    pins = {key: values for key, values in run.options.set.items() if key.startswith(PREFIX)}
    tune = {}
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
        pins |= {key: (value,) for key, value in row.pinned.items()}
        tune = {
            key: values
            for key, values in run.options.tune.items()
            if key in row.candidates or key.partition(".")[0] in row.chain.split("+")
        }
    options = replace(
        given,
        protocol=run.options.protocol,
        data=run.options.data,
        set={key: values for key, values in pins.items() if key not in given.tune}
        | dict(given.set),
        tune={key: values for key, values in tune.items() if key not in given.set}
        | dict(given.tune),
        settings=given.settings or run.options.settings[:1],
        train=run.options.train,
        splits=run.options.splits,
        seed=run.options.seed if seed is None else seed,
    )
    return options, method
