"""The quick model's student, which predicts the projected feature grid from a small encoder."""

from torch import Tensor, nn

from heritage_motif.dense.layout import PATCH_WIDTH, TOKEN_WIDTH

_INPUTS, _WIDTH, _BLOCKS = 768, 384, 2


class _Block(nn.Module):
    """A ConvNeXt block, which also reads the mean of the whole grid."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Conv2d(_WIDTH, _WIDTH, 5, padding=2, groups=_WIDTH)
        self.scene = nn.Linear(_WIDTH, _WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            nn.Linear(_WIDTH, 2 * _WIDTH),
            nn.GELU(),
            nn.Linear(2 * _WIDTH, _WIDTH),
        )

    def forward(self, state: Tensor) -> Tensor:
        mixed = self.mix(state[None].permute(0, 3, 1, 2))[0].permute(1, 2, 0)
        change: Tensor = self.mlp(state + mixed + self.scene(state.mean((0, 1))))
        return state + change


class Student(nn.Module):
    """Turns DINOv2-S patches into the grid that DINOv2-B and SigLIP 2 would have given.

    So the starters, which were trained on that grid, serve the quick model too.
    """

    def __init__(self) -> None:
        super().__init__()
        outputs = PATCH_WIDTH + TOKEN_WIDTH
        self.direct = nn.Linear(_INPUTS, outputs)
        blocks = (_Block() for _ in range(_BLOCKS))
        self.deep = nn.Sequential(nn.Linear(_INPUTS, _WIDTH), *blocks, nn.Linear(_WIDTH, outputs))

    def forward(self, patches: Tensor) -> Tensor:
        """Return the grid, rows × columns × width, for `patches` with the same rows and columns."""
        grid: Tensor = self.direct(patches) + self.deep(patches)
        return grid
