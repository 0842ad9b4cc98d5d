"""The region head: a probability for each label, from words, a locator and examples."""

import torch
from torch import Tensor, nn

from heritage_motif.dense.layout import MEASURES, WIDTH

_EVIDENCE, _HIDDEN, _SHARED, _JUDGE = 7, 192, 4, 16
_DROPOUT = 0.3
# A label that this many groups have shown gets half of the say that its own weights could have.
_HALF_TRUST = 5


class RegionHead(nn.Module):
    """A label's logit has two parts.

    Its own weights read the region's vector. A judge that all labels share reads the evidence for
    the label, such as how well the region fits its description. A label with no examples has only
    the second part. `support` is the number of groups that showed each label that it learns.
    """

    support: Tensor
    scaling: Tensor

    def __init__(self, support: Tensor) -> None:
        super().__init__()
        self.register_buffer("support", support.float())
        self.register_buffer("scaling", torch.tensor([1.0, 0]))
        self.hidden = nn.Linear(WIDTH, _HIDDEN)
        self.own = nn.Linear(_HIDDEN, len(support))
        self.shared = nn.Linear(_HIDDEN + MEASURES, _SHARED)
        inputs = _EVIDENCE + _SHARED + 2
        self.judge = nn.Sequential(nn.Linear(inputs, _JUDGE), nn.ReLU(), nn.Linear(_JUDGE, 1))
        self.direct = nn.Linear(inputs, 1)

    def forward(self, vectors: Tensor, evidence: Tensor, rows: Tensor, is_motif: Tensor) -> Tensor:
        """N × C logits as they are trained, from N × WIDTH and `gather_evidence`'s N × C × 7.

        `rows` has each label's number among those that the head learnt, or -1.
        """
        kept = nn.functional.dropout(torch.ones(WIDTH - MEASURES), _DROPOUT, self.training)
        hidden = self.hidden(vectors * nn.functional.pad(kept, (0, MEASURES), value=1))
        hidden = nn.functional.dropout(nn.functional.gelu(hidden), _DROPOUT, self.training)
        shared = self.shared(torch.cat([hidden, vectors[:, -MEASURES:]], 1))
        is_learnt, (count, labels) = rows >= 0, evidence.shape[:2]
        flags = torch.stack([is_learnt, is_motif], 1).float().expand(count, -1, -1)
        located = evidence[..., 3:] * is_learnt[:, None]
        inputs = [evidence[..., :3], located, shared[:, None].expand(-1, labels, -1), flags]
        joined = torch.cat(inputs, 2)
        trust = self.support / (self.support + min(_HALF_TRUST, float(self.support.max()) / 4))
        judged: Tensor = (self.judge(joined) + self.direct(joined))[..., 0]
        own: Tensor = (self.own(hidden) * trust)[:, rows]
        return judged + own * is_learnt - 5

    @torch.no_grad()
    def predict(
        self, boxes: Tensor, vectors: Tensor, evidence: Tensor, rows: Tensor, is_motif: Tensor
    ) -> Tensor:
        """Calibrated logits.

        Training sees too little of a rare label to learn that words are a good guide to a large
        region, so that is added here.
        """
        sides = (boxes[:, 2:] - boxes[:, :2]).prod(1, keepdim=True).sqrt()
        rarity = 2 / (2 + self.support[rows] * (rows >= 0))
        boost = sides * evidence[..., 2].sqrt() * (4 * rarity + 0.5)
        logits: Tensor = self(vectors, evidence, rows, is_motif) + boost
        return logits * self.scaling[0] + self.scaling[1]


def gather_evidence(words: Tensor, located: Tensor, rows: Tensor) -> Tensor:
    """N × C × 7, for `RegionHead`.

    `words` has each label's probability by its description, N × C, with the whole photo first.
    `located` is the locator's evidence for the labels that it learnt.
    """
    logs = (words + 1e-5).log() / 4 + 1
    described = torch.stack([logs, logs[:1].expand_as(logs), words], 2)
    return torch.cat([described, 3 * located[:, rows]], 2)
