"""The region head: a probability for each label, from words, a locator and examples."""

import torch
from torch import Tensor, nn

from heritage_encoders import Vectors
from heritage_motif.dense.layout import MEASURES, WIDTH

_EVIDENCE, _HIDDEN, _SHARED, _JUDGE = 7, 192, 4, 16
_DROPOUT = 0.3
# Shrinkage: per-class weights are scaled by n / (n + 5), for a class seen in n groups.
_SHRINKAGE = torch.tensor(5.0)


class RegionHead(nn.Module):
    """Gives a region one logit for each label, as the sum of two terms.

    Per-class weights read the region's features. A small network that all labels share reads the
    evidence for the label, such as its zero-shot score. A label with no examples has only the
    second term.

    Args:
        support: For each trained label, the number of groups that had a box of it.
    """

    support: Tensor
    scaling: Tensor

    def __init__(self, support: Tensor) -> None:
        super().__init__()
        self.register_buffer("support", support.float())
        self.register_buffer("scaling", torch.tensor([1.0, 0]))
        self.hidden = nn.Linear(WIDTH, _HIDDEN)
        # The per-class weights. Saved models know the layers by these names.
        self.own = nn.Linear(_HIDDEN, len(support))
        self.shared = nn.Linear(_HIDDEN + MEASURES, _SHARED)
        inputs = _EVIDENCE + _SHARED + 2
        self.judge = nn.Sequential(nn.Linear(inputs, _JUDGE), nn.ReLU(), nn.Linear(_JUDGE, 1))
        self.direct = nn.Linear(inputs, 1)

    def forward(
        self, vectors: Tensor, evidence: Tensor, outputs: Tensor, is_motif: Tensor
    ) -> Tensor:
        """Return uncalibrated N × C logits.

        Args:
            vectors: N × WIDTH region features.
            evidence: N × C × 7, from `gather_evidence`.
            outputs: For each of the C labels, its index among the trained ones, or -1.
            is_motif: For each of the C labels, whether it is a motif.
        """
        kept = nn.functional.dropout(torch.ones(WIDTH - MEASURES), _DROPOUT, self.training)
        hidden = self.hidden(vectors * nn.functional.pad(kept, (0, MEASURES), value=1))
        hidden = nn.functional.dropout(nn.functional.gelu(hidden), _DROPOUT, self.training)
        shared = self.shared(torch.cat([hidden, vectors[:, -MEASURES:]], 1))
        is_trained, (count, labels) = outputs >= 0, evidence.shape[:2]
        flags = torch.stack([is_trained, is_motif], 1).float().expand(count, -1, -1)
        located = evidence[..., 3:] * is_trained[:, None]
        inputs = [evidence[..., :3], located, shared[:, None].expand(-1, labels, -1), flags]
        joined = torch.cat(inputs, 2)
        shrinkage = self.support / (
            self.support + torch.minimum(self.support.max() / 4, _SHRINKAGE)
        )
        from_evidence: Tensor = (self.judge(joined) + self.direct(joined))[..., 0]
        per_class: Tensor = (self.own(hidden) * shrinkage)[:, outputs]
        return from_evidence + per_class * is_trained - 5

    @torch.no_grad()
    def predict(
        self, boxes: Tensor, vectors: Tensor, evidence: Tensor, outputs: Tensor, is_motif: Tensor
    ) -> Tensor:
        """Return uncalibrated logits for N normalised `boxes`. The rest is as for `forward`.

        Training sees too little of a rare label to learn that zero-shot scores are a good guide
        to a large region, so that is added here.
        """
        sides = (boxes[:, 2:] - boxes[:, :2]).prod(1, keepdim=True).sqrt()
        rarity = 2 / (2 + self.support[outputs] * (outputs >= 0))
        boost = sides * evidence[..., 2].sqrt() * (4 * rarity + 0.5)
        logits: Tensor = self(vectors, evidence, outputs, is_motif) + boost
        return logits

    def calibrated(self, logits: Tensor) -> Tensor:
        """Apply Platt scaling to `logits`."""
        return logits * self.scaling[0] + self.scaling[1]


def gather_evidence(zero_shot: Vectors | Tensor, located: Tensor, outputs: Tensor) -> Tensor:
    """Return the N × C × 7 evidence that `RegionHead` reads.

    Args:
        zero_shot: N × C probabilities by the labels' descriptions, with the whole photo first.
        located: `Located.evidence` for the trained labels.
        outputs: For each of the C labels, its index among the trained ones, or -1.
    """
    words = torch.as_tensor(zero_shot)
    logs = (words + 1e-5).log() / 4 + 1
    described = torch.stack([logs, logs[:1].expand_as(logs), words], 2)
    return torch.cat([described, 3 * located[:, outputs]], 2)
