"""Teaching ornament to a survey that the dense model made: the head gets more evidence."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np

from heritage_core import Photo, Region, Term
from heritage_encoders import JoinedEncoder, Vectors
from heritage_eval.trust import Gate, Threshold, choose_threshold, deal_folds
from heritage_eval.trust.calibrating import LEAST_ACCEPTED, LEAST_EXAMPLES
from heritage_motif import DenseMotifs, FeatureExtractor, MotifSettings
from heritage_motif.dense.arrays import under
from heritage_motif.dense.decoding import Decoder
from heritage_motif.dense.teaching import Correction, corrected, with_labels
from heritage_motif.model_folder import MotifModel
from heritage_survey import taxonomies
from heritage_survey.database import SurveyError
from heritage_survey.results import Record
from heritage_survey.teaching.examples import judged_regions, unjudged_regions
from heritage_survey.teaching.lessons import Lesson
from heritage_survey.teaching.sessions import Session, Taught, explain_acceptance
from heritage_survey.verdicts import LAYERS, Decision, Layer, Verdict


def teach_dense(session: Session, verdicts: Sequence[Verdict], record: Record) -> Taught:
    """`record` is the run's model, as the survey keeps it."""
    store, (about, arrays) = session.store, record
    settings = MotifSettings(**store.note("motif vectors")["settings"])

    @cache
    def model() -> DenseMotifs:
        return DenseMotifs.from_record(about, arrays, FeatureExtractor.of(session.encoder("motif")))

    def describe(photo: Photo, proposals: Sequence[Region], drawn: Sequence[Region]) -> Vectors:
        building = session.inventory.options.building_of(photo.name)
        taxonomy = (store.note(taxonomies.NOTE) or {}).get(building)
        return model().examine(photo, proposals, settings, taxonomy, only=drawn)[1]

    notes: list[str] = []
    # A family is no label of the head, so confirming one says nothing that it can use.
    families = store.terms("family").keys() - {x.id for x in store.labels() if x.family != x.id}
    usable = [v for v in verdicts if v.decision is Decision.DISMISSED or v.label not in families]
    if not (judged := list(judged_regions(session, usable, describe, notes))):
        raise SurveyError(
            f"no verdict is about a region of the survey. {' '.join(set(notes))}".strip()
        )
    said = [
        Correction(x.vector, None if v.decision is Decision.DISMISSED else v.label, v.was)
        for v, x in judged
    ]
    named = {correction.label for correction in said}
    own = [x for x in store.labels() if x.id in named and LAYERS[x.kind or ""] is Layer.ORNAMENT]
    start = with_labels(Decoder.from_record(about["decoder"], under("decoder", arrays)), own)
    unjudged = np.array([x.vector for x in unjudged_regions(session, verdicts)], np.float32)
    unjudged = unjudged.reshape(-1, len(said[0].vector))

    is_random = np.array([v.is_random and v.was is not None for v, _ in judged])
    groups = np.array([example.group for _, example in judged])
    chosen, proven = _threshold(start, said, unjudged, is_random, groups, session.target_error)
    unproven = [label.id for label in start.labels if label.id not in proven]
    gate = Gate(target_error=session.target_error, accept=chosen.score, unproven=unproven)
    decoder = replace(corrected(start, said, unjudged), gate=replace(gate, near=start.gate.near))

    def save(folder: Path, _: JoinedEncoder, taught: Taught) -> None:
        terms: tuple[Term, ...] = tuple(store.terms("family").values())
        dense = replace(model(), decoder=decoder, families=terms)
        MotifModel(session.card(taught), {}, settings, dense).save(folder)

    summary = [
        f"Ornament: learnt from {len(said)} verdicts, {is_random.sum()} of them drawn by lot.",
        explain_acceptance(chosen, len(set(groups[is_random])), session.target_error),
        *sorted(set(notes)),
    ]
    return Taught(
        Lesson("motif", decoder, {"settings": asdict(settings)}), len(said), summary, save
    )


def _threshold(
    start: Decoder,
    said: Sequence[Correction],
    unjudged: Vectors,
    is_random: np.ndarray,
    groups: np.ndarray,
    target: float,
) -> tuple[Threshold, set[str]]:
    """From verdicts drawn by lot, each held out with its group. Also the labels it covers."""
    ids = [label.id for label in start.labels]
    rows = np.flatnonzero(is_random & np.isin([str(c.was) for c in said], ids))
    seen = [said[row].was for row in rows.tolist()]
    proven = {label for label in ids if seen.count(label) >= LEAST_EXAMPLES}
    rows = rows[np.array([label in proven for label in seen], bool)]
    if len(set(groups[rows])) < 2:
        return Threshold(None), proven
    scores, right = np.zeros(len(rows)), np.zeros(len(rows), bool)
    folds = deal_folds([0] * len(rows), groups[rows].tolist(), folds=3)
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        rest = [said[n] for n in np.flatnonzero(~np.isin(groups, groups[rows[held]])).tolist()]
        decoder = corrected(start, rest, unjudged)
        for n in held:
            verdict = said[rows[n]]
            kind = start.labels[ids.index(verdict.was or "")].kind
            logits = decoder.logits(verdict.vector[None])[0]
            best = int(np.where([x.kind is kind for x in start.labels], logits, -np.inf).argmax())
            scores[n] = (ids[best] in proven) / (1 + np.exp(-logits[best]))
            right[n] = ids[best] == verdict.label
    kept = scores >= LEAST_ACCEPTED
    return choose_threshold(scores[kept], right[kept], groups[rows][kept].tolist(), target), proven
