"""Scale normalisation."""

import numpy as np
from PIL import Image

from heritage_core import Pixels


def normalise_scale(pixels: Pixels, long_side: int, *, enlarge: bool = False) -> Pixels:
    """Resize so that the longer side is `long_side`, rounding and filtering as SAM does."""
    height, width = pixels.shape[:2]
    scale = long_side / max(height, width)
    if scale == 1 or (scale > 1 and not enlarge):
        return pixels
    size = max(int(width * scale + 0.5), 1), max(int(height * scale + 0.5), 1)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))


def size_of(pixels: Pixels) -> tuple[int, int]:
    """Width and height."""
    return pixels.shape[1], pixels.shape[0]
