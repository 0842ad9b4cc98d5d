"""The two dense passes over a photo, from which every region's vector is pooled."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from heritage_core import Photo, SettingsError
from heritage_encoders import Dinov2Encoder, EncoderLoader, JoinedEncoder, SiglipEncoder
from heritage_motif.dense.starter_files import shipped_words
from heritage_motif.region_features import AnyArray, row_numbers

ENCODERS = "dinov2-base+siglip2-base"
PATCHES, TILES = 1800, 6
QUICK_ENCODERS, QUICK_PATCHES = "dinov2-small+siglip2-base", 1100

# Earlier blocks keep texture and edges, and the last knows what a thing is.
DEPTHS = (2 / 3, 1)
_MAX_ASPECT = 64
# The weight of SigLIP's tokens of the whole photo, against those of its tiles.
_WHOLE = 0.35


@dataclass(frozen=True, eq=False)
class FeatureMaps:
    """Two grids, rows × columns × width, that each span the whole photo.

    `patches` are DINOv2's. `tokens` are SigLIP's, and can be compared with words once pooled.
    The quick model has no `tokens`.
    """

    patches: NDArray[np.float16] = field(repr=False)
    tokens: NDArray[np.float16] | None = field(repr=False)


@dataclass(frozen=True)
class FeatureExtractor:
    """Runs two encoders over a whole photo, of any size or shape.

    Attributes:
        dino: Gives a vector for each patch.
        siglip: Gives tokens that can be compared with words.
        patches: About how many patches DINOv2 sees.
        tiles: About how many tiles SigLIP sees, besides the whole photo. With 0 it sees nothing,
            and a student predicts its tokens from DINOv2-S's patches: that is the quick model.
    """

    dino: Dinov2Encoder
    siglip: SiglipEncoder
    patches: int = PATCHES
    tiles: int = TILES

    @classmethod
    def load(
        cls, loader: EncoderLoader | None = None, patches: int = PATCHES, tiles: int = TILES
    ) -> Self:
        """Load the starters' networks through `loader`, to see so many `patches` and `tiles`."""
        names = ENCODERS if tiles else QUICK_ENCODERS
        if loader and loader.has_one_copy:
            options = " ".join(f"--encoder-weights {name}=DIR" for name in names.split("+"))
            raise SettingsError(
                "the dense model has two encoders, and one folder does not say whose it is; write "
                f"{options}"
            )
        features = cls.of((loader or EncoderLoader(cache=False)).load(names), patches, tiles)
        features.siglip.know_texts(*shipped_words())
        return features

    @classmethod
    def of(cls, encoder: JoinedEncoder, patches: int = PATCHES, tiles: int = TILES) -> Self:
        """Use an `encoder` of a DINOv2 and then a SigLIP, to see so many `patches` and `tiles`."""
        match encoder.parts:
            case (Dinov2Encoder() as dino, SiglipEncoder() as siglip):
                return cls(dino, siglip, patches, tiles)
        raise SettingsError("dense features need a DINOv2 and a SigLIP, in that order")

    @property
    def encoder(self) -> JoinedEncoder:
        """The two networks as one encoder of close-ups."""
        return JoinedEncoder([self.dino, self.siglip])

    @property
    def fingerprint(self) -> str:
        """A text that changes with the networks and with their resolution."""
        return f"{self.encoder.fingerprint}:{self.patches}:{self.tiles}"

    def extract(self, photo: Photo) -> FeatureMaps:
        """Run both networks over the photo, or read their output from the cache."""
        along, rows, columns = map(int, self.layout(np.array([photo.width, photo.height], float)))
        patches = self.dino.embed_patches(photo, along * self.dino.patch_size, depths=DEPTHS)
        if not self.tiles:
            return FeatureMaps(patches, None)
        whole = self.siglip.embed_tiles(photo, 1, 1)
        return FeatureMaps(patches, blend(whole, self.siglip.embed_tiles(photo, rows, columns)))

    def layout(self, size: AnyArray) -> AnyArray:
        """Say how a photo whose `size` is its width and height is cut up.

        Returns:
            Three whole numbers: the patches along its long side, and the rows and columns of tiles.
        """
        xp = array_namespace(size)
        aspect = xp.maximum(size[0] / size[1], size[1] / size[0])
        along = xp.round(xp.sqrt(self.patches * aspect.clip(max=_MAX_ASPECT)))
        short = xp.round(xp.sqrt(self.tiles / aspect)).clip(min=1)
        long = xp.round(self.tiles / short)
        is_wide = size[0] >= size[1]
        return xp.where(is_wide, xp.stack([along, short, long]), xp.stack([along, long, short]))


def blend(whole: AnyArray, tiles: AnyArray) -> AnyArray:
    """Mix SigLIP's token maps of the `whole` photo and of its `tiles`, on the finer grid.

    Tiles see detail, and the whole photo sees what a tile's edge cuts through.
    """
    rows, columns = (row_numbers(x) * len(whole) // x.shape[0] for x in (tiles, tiles[0]))
    return _WHOLE * whole[rows][:, columns] + (1 - _WHOLE) * tiles
