"""Examining the parts of a large photo that hold small ornament again, at a higher resolution."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from heritage_core import Box, Finding, Photo, Region, box_containment
from heritage_motif.decoding import logit
from heritage_motif.region_features import RegionFeatures

MAX_TILES = 4
"""The most tiles of one photo, so that its time does not grow with its pixels."""
SIGLIP_TILES = 2
"""SigLIP cuts a tile only this finely, and names fewer crops in it. DINOv2 sees it in full."""

# A smaller view holds no detail that the encoders have not seen.
_LEAST_PIXELS = 2_500_000
# Tiles are padded by this share of their side. A box within `_SEAM` of an inner edge is cut by it.
_OVERLAP, _SEAM = 0.06, 0.004
# A thing is small if the root of its area is under this share of the view's.
_SMALL = 0.15
# A tile is examined if the scores of the small things in it add up to this.
_LEAST_ORNAMENT = 0.5
# Subtracted from the logits of a region once a tile has seen it better.
_SEEN_BETTER = 1.0
_LEAST_STORED_LOGIT = logit(0.03)

Examined = tuple[list[Region], RegionFeatures]


def examine_with_tiles(
    photo: Photo,
    whole: Examined,
    examine: Callable[[Photo], Examined],
    decode: Callable[[list[Region], RegionFeatures], Sequence[Finding]],
) -> Examined:
    """Add the regions of a photo's most ornamented tiles to those of the whole photo.

    A tile is just over a quarter of its view, and may be tiled in turn.

    Args:
        photo: The full-size photo.
        whole: The regions and features from one pass over all of it.
        examine: Gives the same for a tile, in the tile's own pixels.
        decode: Turns regions and features into findings.
    """
    regions, features = whole
    waiting = sorted(_ornamented_tiles(photo.frame, decode(regions, features)))
    for _ in range(MAX_TILES):
        if not waiting:
            break
        tile = heapq.heappop(waiting)[1]
        seen, described = examine(Photo(np.ascontiguousarray(photo.crop(tile)), photo.name))
        seen = [_shifted(region, tile) for region in seen]
        is_whole = [not region.box.is_cut(tile, photo.frame, _SEAM) for region in seen]
        rows = np.flatnonzero(is_whole & (described.logits.max(1) >= _LEAST_STORED_LOGIT))
        seen, described = [seen[row] for row in rows], described[rows]
        is_superseded = [
            region.box.area < tile.area / 4 and not region.box.is_cut(tile, photo.frame, _SEAM)
            for region in regions
        ] & (box_containment([region.box for region in regions], [tile])[:, 0] > 0.99)
        features.logits[is_superseded] -= _SEEN_BETTER
        regions, features = regions + seen, RegionFeatures.concatenate([features, described])
        for entry in _ornamented_tiles(tile, decode(seen, described)):
            heapq.heappush(waiting, entry)
    return regions, features


def _ornamented_tiles(view: Box, found: Sequence[Finding]) -> Iterator[tuple[float, Box]]:
    """Yield the tiles of a `view` that are worth examining, each after minus its amount."""
    if view.area < _LEAST_PIXELS:
        return
    small = [finding for finding in found if finding.box.area < _SMALL**2 * view.area]
    aspect = view.width / view.height
    columns, rows = (4, 1) if aspect > 2.5 else (1, 4) if aspect < 0.4 else (2, 2)
    width, height = view.width / columns, view.height / rows
    for row, column in np.ndindex(rows, columns):
        cell = Box.from_xywh(column * width, row * height, width, height)
        padded = cell.padded(_OVERLAP * width, _OVERLAP * height).clipped(view.width, view.height)
        tile = Box(*padded.shifted(view.x1, view.y1).pixel_bounds())
        shares = box_containment([finding.box for finding in small], [tile])[:, 0]
        if (amount := float(shares @ [finding.score for finding in small])) >= _LEAST_ORNAMENT:
            yield -amount, tile


def _shifted(region: Region, tile: Box) -> Region:
    """Move a `region` from a `tile`'s pixels to the photo's."""
    mask = region.mask and replace(region.mask, box=region.mask.box.shifted(tile.x1, tile.y1))
    return Region(region.box.shifted(tile.x1, tile.y1), mask, region.score)
