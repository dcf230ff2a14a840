"""What `find_suspects` returns."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import astuple, fields
from typing import TYPE_CHECKING, TypeVar

from facebench._progress import examples_of
from facebench._reprs import first_screen
from facebench.report.escaping import printable
from facebench.report.formats import output_encoding, render_records, write_records
from facebench.results.suspects import LabelAudit, SuspectPair, SuspectSample

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ("kind", "sample", "label", "suggested", "probability", "overlap")
_WEAK = 0.8
_Suspect = TypeVar("_Suspect", SuspectSample, SuspectPair)


class Suspects:
    """The labels that deserve a second look.

    Parameters
    ----------
    audit
        What `find_suspects` computed.
    top
        How many samples to list. By default, those that are more likely wrong than right.
    generated
        Whether the data is synthetic.
    """

    def __init__(
        self, audit: LabelAudit, top: int | None = None, *, generated: bool = False
    ) -> None:
        self._audit, self._generated = audit, generated
        n_probable = sum(sample.probability > 0.5 for sample in audit.samples)
        self._listed = audit.samples[: n_probable if top is None else top]

    @property
    def samples(self) -> "pd.DataFrame":
        """The columns `sample`, `label`, `suggested` and `probability`, the most probable first."""
        return _frame(SuspectSample, self._listed)

    @property
    def classes(self) -> "pd.DataFrame":
        """The classes that seem to be one person: `label`, `suggested` and `overlap`."""
        return _frame(SuspectPair, self._audit.pairs)

    @property
    def methods(self) -> "pd.DataFrame":
        """Each `method`, its `accuracy` against the labels, and whether it is a `judge`."""
        import pandas as pd

        rows = [(m, value, m in self._audit.judges) for m, value in self._audit.accuracy.items()]
        return pd.DataFrame(rows, columns=["method", "accuracy", "judge"])

    @property
    def unjudged(self) -> tuple[str, ...]:
        """The samples without a face, or without another shot of their class to compare with."""
        return self._audit.unjudged

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that say who judged, and what could not be judged."""
        return tuple(self._notes())

    def render(self, format: str = "table") -> str:
        """Format the suspects as text.

        Parameters
        ----------
        format
            "table", or "csv", "json", "markdown" or "latex" for one list of both kinds.

        Returns
        -------
        str
        """
        if format == "table":
            return self._text("utf-8")
        return "".join(render_records(_COLUMNS, self._records(), format))

    def print(self, format: str = "table") -> None:
        """Write the suspects to standard output.

        Parameters
        ----------
        format
            As for `render`.
        """
        if format == "table":
            print(self._text(output_encoding()), end="")
        else:
            write_records(_COLUMNS, self._records(), format)

    def __str__(self) -> str:
        return self.render().rstrip()

    def __repr__(self) -> str:
        return first_screen(self)

    def _records(self) -> Iterator[tuple[object, ...]]:
        yield from (("sample", *astuple(sample), None) for sample in self._listed)
        for pair in self._audit.pairs:
            yield "classes", None, pair.label, pair.suggested, None, pair.overlap

    def _text(self, encoding: str) -> str:
        def table(title: str, kind: type[_Suspect], suspects: Sequence[_Suspect]) -> str:
            lines = render_records(_names(kind), map(astuple, suspects), "table", encoding)
            return f"{title}: {len(suspects):,}\n\n{''.join(lines)}"

        blocks = [table("Suspect labels", SuspectSample, self._listed)]
        if not self._listed:
            blocks = ["No sample's label is suspect.\n"]
        if pairs := self._audit.pairs:
            blocks.append(table("Pairs of classes that seem to be one person", SuspectPair, pairs))
        notes = (
            textwrap.fill(printable(note, encoding), 80, break_on_hyphens=False)
            for note in self.notes
        )
        return "\n".join([*blocks, *notes]) + "\n"

    def _notes(self) -> Iterator[str]:
        audit = self._audit
        if self._generated:
            yield "The data is generated."
        judges = ", ".join(f"{judge} ({audit.accuracy[judge]:.1%})" for judge in audit.judges)
        yield (
            f"{audit.n_judged:,} labels were checked by cross-validation. The methods used, with "
            f"their accuracy: {judges}."
        )
        if audit.accuracy[audit.judges[0]] < _WEAK:
            yield "At that accuracy, many wrong labels are missed. Try a stronger --method."
        if self._listed and not audit.are_people:
            yield "If the classes overlap, a suspect may be an unusual sample with the right label."
        if more := len(audit.samples) - len(self._listed):
            yield (
                f"--top {len(audit.samples)} also lists the less probable suspects ({more:,} more)."
            )
        if audit.unjudged:
            yield (
                "Not checked, because they show no face or are the only shot of their class: "
                f"{examples_of(audit.unjudged)}."
            )


def _names(kind: type[_Suspect]) -> list[str]:
    return [field.name for field in fields(kind)]


def _frame(kind: type[_Suspect], suspects: Sequence[_Suspect]) -> "pd.DataFrame":
    import pandas as pd

    columns = _names(kind)
    return pd.DataFrame(list(map(astuple, suspects)), columns=columns).astype({columns[-1]: float})
