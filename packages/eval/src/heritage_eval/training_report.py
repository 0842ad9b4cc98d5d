"""The report on a model's training: its curves by epoch, its thresholds and what they prove."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple

from heritage_eval.reports import plots
from heritage_eval.reports.report import Report
from heritage_eval.reports.tables import Table
from heritage_eval.trust.records import TrustRecord
from heritage_eval.trust.sweep import SweepRow

_SWEEP_MEASURES = ("Macro F1", "False-positive rate", "Recall")


def training_report(
    about: str,
    record: TrustRecord | None = None,
    *,
    sweep: Sequence[SweepRow] = (),
    history: Mapping[str, Sequence[float]] | None = None,
) -> Report:
    """Make the tables and plots of one part of a trained model.

    Args:
        about: The part's name. It is the title, and starts that of each table and plot.
        record: What calibration measured on held-out groups.
        sweep: The scores at fixed thresholds.
        history: Each measure's values by epoch. A validation measure's name starts with `val_`.
    """
    rows = [astuple(row) for row in sweep]
    title = f"{about}: fixed thresholds"

    def pictures() -> Iterator[plots.Plot]:
        for caption, is_loss in (("loss", True), ("scores", False)):
            lines = {
                measure_name(name): ys
                for name, ys in (history or {}).items()
                if name.endswith("loss") == is_loss
            }
            if lines:
                yield plots.by_epoch(f"{about}: {caption}", lines, "Loss" if is_loss else "")
        if rows:
            thresholds, *columns = zip(*rows, strict=True)
            measures = zip(_SWEEP_MEASURES, columns, strict=True)
            drawn = {name: (thresholds, ys) for name, ys in measures if None not in ys}
            yield plots.curves(title, ("Threshold", ""), drawn)

    tables = _trust_tables(record, about) if record else []
    tables.append(Table(title, ("Threshold", *_SWEEP_MEASURES), rows, ".3f"))
    return Report(title=about, data={"curves": history}, tables=tables, plots=pictures)


def measure_name(key: str) -> str:
    """Spell out the `key` of a measure by epoch, such as val_box_loss."""
    return key.replace("val_", "validation ").replace("_", " ").replace("f1", "F1")


def _trust_tables(record: TrustRecord, about: str) -> list[Table]:
    """Tabulate what calibration proved: in summary, and by class."""
    chosen, family = record.threshold, record.family_threshold
    summary = {
        "Predictions": record.held_out,
        "Groups": record.groups,
        "Accuracy": record.accuracy if record.f1 is None else None,
        "F1 at IoU 0.5": record.f1,
        "Target error": record.target_error,
        "Least accepted score": "none" if chosen.score is None else f"{chosen.score:.3f}",
        "Accepted": chosen.accepted,
        "Wrong among accepted": chosen.errors,
        "90% upper bound on that error": chosen.bound,
        "Least score that holds for these buildings alone": (
            chosen.local_score and f"{chosen.local_score:.3f}"
        ),
        "Accepted for the family alone": family.accepted or None,
    }
    support = [
        (name, c.examples, c.groups, c.accepted, c.errors, "yes" if c.can_be_accepted else "no")
        for name, c in record.classes.items()
    ]
    header = ("Class", "Examples", "Groups", "Accepted", "Wrong", "Can be accepted")
    return [
        Table.summary(f"{about}: held-out groups", summary),
        Table(f"{about}: support", header, support),
    ]
