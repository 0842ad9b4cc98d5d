"""Teaching ornament to a survey whose vectors are of crops, which takes a head of its own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from heritage_core import Label, Photo, Region
from heritage_encoders import JoinedEncoder, Vectors
from heritage_eval.intervals import Floats
from heritage_eval.trust import Examples, Threshold, TrustedHead, calibrate
from heritage_eval.trust.bounds import least_evidence
from heritage_motif import MotifSettings
from heritage_motif.classifiers import TrustedClassifier
from heritage_motif.model_folder import MotifModel
from heritage_motif.training.examples import NON_MOTIF
from heritage_survey.database import SurveyError
from heritage_survey.describing import Describer
from heritage_survey.teaching.dense import teach_dense
from heritage_survey.teaching.examples import judged_regions, unjudged_regions
from heritage_survey.teaching.learning import Gathered, Learner
from heritage_survey.teaching.lessons import Lesson
from heritage_survey.teaching.sessions import Session, Taught, explain_acceptance
from heritage_survey.verdicts import LAYERS, Decision, Layer, Verdict

_FLOOR, _OPINIONS_WORTH = 0.27, 40
_ENOUGH = 3


def teach_motifs(session: Session, verdicts: Sequence[Verdict]) -> Taught:
    recipe = session.store.note("motif vectors")
    if recipe is None:
        raise SurveyError(
            "the survey holds no vectors to learn from; run it again, with a describer if the "
            "recogniser is your own"
        )
    if dense := session.store.record("models", "motif"):
        return teach_dense(session, verdicts, dense)
    settings = MotifSettings(**recipe["settings"])
    known = {x.id: x for x in session.store.labels() if LAYERS[x.kind or ""] is Layer.ORNAMENT}
    judged, is_random, notes = Gathered(), [], list[str]()
    record: dict[str | None, list[bool]] = defaultdict(list)

    def describe(photo: Photo, _: Sequence[Region], drawn: Sequence[Region]) -> Vectors:
        return Describer(session.encoder("motif"), settings).describe(photo, drawn)

    for verdict, example in judged_regions(session, verdicts, describe, notes):
        is_thing = verdict.decision is not Decision.DISMISSED and verdict.label in known
        label = verdict.label if is_thing else NON_MOTIF.id
        judged.add(example.vector, label, example.group)
        is_random.append(verdict.is_random)
        record[example.first_label].append(label == example.first_label)
    opinions = Gathered()
    for example in unjudged_regions(session, verdicts):
        if example.first_label in ("", *known):
            opinions.add(example.vector, example.first_label or NON_MOTIF.id, example.group)
    present = {*judged.labels, *opinions.labels}
    if not judged.labels or len(present) < 2:
        raise SurveyError(
            "teaching needs verdicts on regions, and two classes; confirm some findings and "
            f"dismiss others with 'heritage-survey review'. {' '.join(set(notes))}".strip(". ")
        )

    labels = tuple(x for x in (*known.values(), NON_MOTIF) if x.id in present)
    width = len(judged.vectors[0])
    examples, others = judged.examples(labels, width), opinions.examples(labels, width)
    sample = examples[np.array(is_random)]
    # The first model's opinions of a class count for less, the more often a person overruled them.
    worth = _OPINIONS_WORTH * np.array([np.mean([True, *record[x.id]]) for x in labels])
    head, advice = _calibrated(examples, others, worth, sample, labels, session.target_error)
    settings = replace(settings, merge_by_score=True, fall_back=False, large_share=None)
    summary = [
        f"Ornament: learnt from {len(examples)} verdicts, {len(sample)} of them drawn by lot."
    ]

    def save(folder: Path, encoder: JoinedEncoder, taught: Taught) -> None:
        crop = sum(encoder.widths)
        own, theirs = [replace(x, vectors=x.vectors[:, :crop]) for x in (examples, others)]
        close_ups, _ = _calibrated(
            own, theirs, worth, own[np.arange(0)], labels, session.target_error
        )
        branch = TrustedClassifier(
            encoder=encoder, labels=labels, head=close_ups.head, close_ups=close_ups, proposals=head
        )
        MotifModel(session.card(taught), {"motifs": branch}, settings).save(folder)

    checked = [x for x, agreed in record.items() if not all(agreed) or len(agreed) >= _ENOUGH]
    lesson = Lesson("motif", head, {"settings": asdict(settings), "checked": checked})
    return Taught(lesson, len(examples), [*summary, *advice, *sorted(set(notes))], save)


def _calibrated(
    judged: Examples,
    opinions: Examples,
    worth: Floats,
    sample: Examples,
    labels: Sequence[Label],
    target: float,
) -> tuple[TrustedHead, list[str]]:
    """Only `sample`, which was drawn by lot, says how often the head is wrong."""
    learner, least = Learner(judged, opinions, worth), least_evidence(target)
    held_out = sample if len(sample) >= least else sample[np.arange(0)]
    is_thing = np.array([not labels[number].background for number in judged.labels])
    head, record = calibrate(
        learner.fit(),
        labels,
        judged if is_thing.any() else opinions,
        held_out,
        learner.held_out(held_out),
        target_error=target,
    )
    # What is unlike the few verdicts so far is still worth a suggestion.
    gate = replace(head.gate, floor=_FLOOR, outvotes_background=True, far=2, accept_family=None)
    chosen = record.threshold if is_thing.any() else Threshold(None)
    advice = explain_acceptance(chosen, len(set(sample.groups)), target)
    return replace(head, gate=replace(gate, accept=chosen.score)), [advice]
