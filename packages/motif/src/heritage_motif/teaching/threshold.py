"""Proving a taught model's acceptance threshold, on verdicts that it did not learn from."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from heritage_core.trust import Gate, Predictions
from heritage_eval.trust import TrustRecord, certify
from heritage_learn.training import deal_folds
from heritage_motif.decoding import UNNAMED, Decoder
from heritage_motif.teaching.fitting import Example

_FOLDS = 3


def prove_threshold(
    start: Decoder,
    examples: Sequence[Example],
    fit: Callable[[Sequence[Example]], Decoder],
    target_error: float,
) -> tuple[Gate, TrustRecord]:
    """Certify a gate by grouped cross-validation on the randomly sampled verdicts.

    Each is scored by a decoder that learnt from no verdict in its building.

    Args:
        start: The decoder before teaching.
        examples: All the regions that verdicts are about.
        fit: Gives the decoder that some of the examples teach.
        target_error: The share of accepted labels that may be wrong on the average building.
    """
    sampled = [x for x in examples if x.is_random and x.was in start.columns.keys() - {UNNAMED.id}]
    shown, groups = [x.was or "" for x in sampled], [x.group for x in sampled]
    best, scores = np.zeros(len(sampled), np.intp), np.zeros(len(sampled))
    folds = np.empty(0, np.intp)
    if len(set(groups)) > 1:
        folds = deal_folds([0] * len(groups), groups, folds=_FOLDS)
    for fold in set(folds):
        rows = np.flatnonzero(folds == fold).tolist()
        held_out = {groups[row] for row in rows}
        decoder = fit([example for example in examples if example.group not in held_out])
        for row in rows:
            features, kind = sampled[row].features, start.labels[start.columns[shown[row]]].kind
            table = decoder.name_probabilities(features)[0] * [x.kind is kind for x in start.labels]
            best[row] = table.argmax()
            if start.can_accept(features.logits[:1], best[[row]])[0]:
                scores[row] = table.max()
    correct = [start.labels[n].id == x.label for n, x in zip(best, sampled, strict=True)]
    gate, record = certify(
        Predictions(start.labels, best, scores),
        np.array(correct, bool),
        groups,
        examples=list(zip(shown, groups, strict=True)),
        target_error=target_error,
    )
    return replace(gate, near=start.gate.near), record
