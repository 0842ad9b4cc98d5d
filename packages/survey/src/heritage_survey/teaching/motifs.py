"""Gathering the verdicts on ornament, for heritage-motif to learn from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.region_index import RegionIndex
from heritage_survey.store.database import SurveyError
from heritage_survey.store.events import Decision
from heritage_survey.teaching.context import TeachingContext, TeachingResult
from heritage_survey.teaching.examples import ExampleReader
from heritage_survey.teaching.pseudo_labels import pseudo_labels
from heritage_survey.teaching.taught_heads import TaughtHead

MAX_VERDICTS, _LEAST_A_LABEL = 3000, 30


def teach_motifs(context: TeachingContext, verdicts: Sequence[Entry]) -> TeachingResult:
    """Learn from these `verdicts` and any advice. Only the features of new boxes are stored."""
    store = context.store
    if store.note("motif vectors") is None:
        raise SurveyError(
            "the survey holds no vectors to learn from; run it again, with a describer if the "
            "recogniser is your own"
        )
    index = RegionIndex(store, context.loader)
    teacher = index.teacher
    # A family is no label of the head, so confirming one says nothing that the head can use.
    families = store.terms("family").keys() - {x.id for x in teacher.labels if x.family != x.id}
    usable = [v for v in verdicts if v.status == Decision.DISMISSED or v.label not in families]
    reader = ExampleReader(context, teacher)
    examples = list(reader.judged(_sample(usable)))
    judged = [example for example in examples if not example.is_implied]
    advised, exhaustive = pseudo_labels(context.inventory)
    examples += reader.judged(advised := _sample(advised))
    notes = sorted(reader.notes)
    if all(example.is_implied for example in examples):
        raise SurveyError(" ".join(["no verdict is about a region of the survey.", *notes]))
    taught, record, save = teacher.teach(
        [*examples, *reader.negatives(exhaustive)],
        list(reader.unjudged([*verdicts, *advised])),
        context.target_error,
    )
    sampled = sum(example.is_random for example in judged)
    summary = [
        f"Ornament: learnt from {len(judged)} verdicts, {sampled} of them randomly sampled.",
        record.advice_on_verdicts(),
        *notes,
    ]
    if len(usable) > MAX_VERDICTS:
        summary.append(f"Those are a sample of the survey's {len(usable)} verdicts.")
    if advised:
        summary.append(f"It also learnt from {len(advised)} of an adviser's labels.")
    return TeachingResult(TaughtHead(taught, index), taught.head.labels, len(judged), summary, save)


def _sample(verdicts: Sequence[Entry]) -> list[Entry]:
    """Randomly sample `MAX_VERDICTS`, to bound time and memory, and add a few of each rare label.

    Those that are added are no fair sample, so they take no part in proving a threshold.
    """
    if len(verdicts) <= MAX_VERDICTS:
        return list(verdicts)
    chosen, counts = list[Entry](), Counter[object]()
    for entry in Random(0).sample(verdicts, len(verdicts)):
        counts[key := (entry.label, entry.status)] += 1
        if len(chosen) < MAX_VERDICTS:
            chosen.append(entry)
        elif counts[key] <= _LEAST_A_LABEL:
            chosen.append(replace(entry, is_random=False))
    return chosen
