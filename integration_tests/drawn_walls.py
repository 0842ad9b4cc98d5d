"""Drawn walls with cracks, and their masks, for the tests of heritage-damage."""

import numpy as np
from PIL import Image, ImageDraw


def cracked(seed, side=56):
    """A wall with one dark line down it, and the line's mask."""
    random, mask = np.random.default_rng(seed), Image.new("L", (side, side))
    ImageDraw.Draw(mask).line([random.integers(8, 22), 0, random.integers(8, 22), side], 255, 4)
    blotches = random.normal((200, 150, 110), 14, (side // 9, side // 9, 3)).clip(0, 255)
    wall = Image.fromarray(blotches.astype(np.uint8)).resize((side, side))
    wall.paste((40, 30, 20), mask=mask)
    return wall, mask


def write_pair(root, name, wall, mask, mask_name=None):
    for folder, picture, file in (("images", wall, name), ("masks", mask, mask_name or name)):
        (root / folder).mkdir(parents=True, exist_ok=True)
        picture.save(root / folder / file)
