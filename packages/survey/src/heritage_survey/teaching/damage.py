"""Gathering labelled tiles, for heritage-damage to learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from heritage_core import Kind, Label, box_containment, box_iou
from heritage_core.runtime import progress
from heritage_damage.maps import TileSet, Tiling
from heritage_damage.teaching import TaughtDamage, teach_tiles
from heritage_encoders import Vectors, recipe_of
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.tiling import TRAINING_SIDE, tiling_of
from heritage_survey.store.database import SurveyError
from heritage_survey.store.events import Decision, Layer
from heritage_survey.teaching.context import TeachingContext, TeachingResult
from heritage_survey.teaching.examples import MAX_PSEUDO_LABELS
from heritage_survey.teaching.taught_heads import TaughtHead

BACKBONE = "dinov2-small"

_DISMISSED = TaughtDamage.NOT_A_SURFACE.id
_MIN_SHARE_INSIDE, _TILES_PER_AREA = 0.75, 8


def teach_damage(context: TeachingContext, verdicts: Sequence[Entry]) -> TeachingResult:
    """Learn from verdicts on tiles and on damage findings."""
    store, inventory = context.store, context.inventory
    known = {label.id: label for label in store.labels() if label.kind is Kind.DAMAGE}
    taught = {
        digest: list(_labelled_tiles(tiling_of(store, photo), inventory.entries_of(digest), known))
        for digest in context.by_photo(verdicts)
        if (photo := inventory.by_digest[digest])
    }
    if (recipe := store.note("damage vectors")) is None:
        if len({label for tiles in taught.values() for _, label in tiles}) < 2 or len(taught) < 2:
            raise SurveyError("teaching damage needs tiles of two classes, from two photos or more")
        recipe = recipe_of(context.loader.load(BACKBONE)) | {"training_side": TRAINING_SIDE}
        store.save_note("damage vectors", recipe)
    # Tiles are grouped by photo, as there are seldom enough buildings to hold one out.
    judged = []
    for digest, tiles in taught.items():
        vectors = _vectors(context, digest, [number for number, _ in tiles])
        judged += [(x, label, digest) for x, (_, label) in zip(vectors, tiles, strict=True)]
    model, tiles_of, save = teach_tiles(
        judged,
        list(_pseudo_labels(context, recipe.get("classes"), known)),
        list(known.values()),
        [label for label in known if inventory.is_sound(label)],
        partial(context.encoder, "damage"),
    )
    has_tiles = store.digests("tiles")
    unread = [p for d, p in inventory.by_digest.items() if d not in has_tiles and not p.is_missing]
    for photo in progress(unread, show=context.show_progress and bool(unread)):
        store.save_tiles(
            photo.digest, tiles_of(context.sources.load(photo), tiling_of(store, photo))
        )
    preprocessing = {"training_side": recipe["training_side"]}
    summary = [f"Damage: learnt from {len(judged)} tiles. Maps are never more than suggested."]
    if not model.undamaged:
        summary.append("No tile is undamaged, so all that is assessed will be called damage.")
    return TeachingResult(
        TaughtHead("damage", model),
        len(judged),
        summary,
        lambda card, folder: save(replace(card, preprocessing=preprocessing), folder),
    )


def _labelled_tiles(
    tiling: Tiling, entries: Sequence[Entry], known: dict[str, Label]
) -> Iterator[tuple[int, str]]:
    """Yield the index and label of judged tiles, and of a few in each confirmed or drawn damage.

    A dismissed tile is no surface. A dismissed area could be that or a sound one, so it is unused.
    """
    fine = [number for number, tile in enumerate(tiling.tiles) if tile.is_fine]
    boxes = [tiling.box(tiling.tiles[number]) for number in fine]
    for entry in (entry for entry in entries if entry.verdict):
        is_dismissed = entry.status == Decision.DISMISSED
        if entry.layer is Layer.STROKE and (is_dismissed or entry.label in known):
            best = fine[box_iou([entry.box], boxes).argmax()]
            yield best, _DISMISSED if is_dismissed else entry.label
        elif entry.kind == Kind.DAMAGE and not is_dismissed and entry.label in known:
            shares = box_containment(boxes, [entry.box])[:, 0]
            if mask := entry.mask:
                shares = np.array([mask.window(*box.pixel_bounds()).mean() for box in boxes])
            inside = np.random.default_rng(0).permutation(
                np.flatnonzero(shares >= _MIN_SHARE_INSIDE)
            )
            yield from ((fine[number], entry.label) for number in inside[:_TILES_PER_AREA])


def _vectors(context: TeachingContext, digest: str, numbers: list[int]) -> Vectors:
    """Return the embeddings of a photo's tiles with these `numbers`, stored or computed anew."""
    if (stored := context.store.tiles_of(digest)) is not None:
        return TileSet.from_bytes(stored).vectors[numbers]
    photo = context.inventory.by_digest[digest]
    pixels, tiling = context.sources.load(photo), tiling_of(context.store, photo)
    crops = (pixels.crop(tiling.box(tiling.tiles[number])) for number in numbers)
    return context.encoder("damage").embed(crops)


def _pseudo_labels(
    context: TeachingContext, classes: Sequence[str] | None, known: dict[str, Label]
) -> Iterator[tuple[Vectors, str, str]]:
    """Randomly sample tiles that the survey's damage model, with its `classes`, found familiar."""
    random, digests = np.random.default_rng(0), list(context.inventory.by_digest)
    if not classes:
        return
    for digest in random.permutation(digests)[: MAX_PSEUDO_LABELS // 10].tolist():
        if (stored := context.store.tiles_of(digest)) is not None:
            tiles = TileSet.from_bytes(stored)
            rows = random.permutation(np.flatnonzero(tiles.first_labels >= 0))
            for row in rows[: max(MAX_PSEUDO_LABELS // len(digests), 10)]:
                label = classes[int(tiles.first_labels[row])]
                # A copy, or the row would keep all of its photo's embeddings in memory.
                yield tiles.vectors[row].copy(), label if label in known else _DISMISSED, digest
