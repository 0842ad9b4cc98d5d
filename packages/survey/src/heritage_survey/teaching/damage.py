"""Teaching damage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from heritage_core import Kind, Label, box_containment, box_iou
from heritage_core.commands import progress
from heritage_damage import DamageModel
from heritage_damage.sky import fit_sky_screen
from heritage_damage.tile_sets import TileSet
from heritage_damage.tiles import Tiling
from heritage_damage.tuning import TOO_DISTANT
from heritage_encoders import JoinedEncoder, Vectors
from heritage_eval.trust import calibrate
from heritage_survey.database import SurveyError
from heritage_survey.describing import recipe_of
from heritage_survey.entries import Entry
from heritage_survey.teaching.learning import MAX_OPINIONS, Gathered, Learner, join
from heritage_survey.teaching.lessons import Lesson
from heritage_survey.teaching.sessions import Session, Taught
from heritage_survey.tiling import TRAINING_SIDE, tiling_of
from heritage_survey.verdicts import Decision, Layer, Verdict

BACKBONE = "dinov2-small"
NOT_A_SURFACE = Label("not_a_surface", kind=Kind.DAMAGE, background=True)

_INSIDE, _TILES_AN_AREA = 0.75, 8
# A trained damage model has seen far more than a person labels in an hour.
_OPINIONS_WORTH = 100


def teach_damage(session: Session, verdicts: Sequence[Verdict]) -> Taught:
    store, inventory = session.store, session.inventory
    known = {label.id: label for label in store.labels() if label.kind is Kind.DAMAGE}
    taught = {
        digest: list(_labelled_tiles(tiling_of(store, photo), inventory.entries_of(digest), known))
        for digest in session.by_photo(verdicts)
        if (photo := inventory.by_digest[digest])
    }
    is_new = store.note("damage vectors") is None
    if is_new and (len({x for own in taught.values() for _, x in own}) < 2 or len(taught) < 2):
        raise SurveyError("teaching damage needs tiles of two classes, from two photos or more")
    if is_new:
        recipe = recipe_of(session.loader.load(BACKBONE)) | {"training_side": TRAINING_SIDE}
        store.save_note("damage vectors", recipe)
    # Too few buildings to hold one out is usual here, and nothing is accepted on that estimate.
    judged = Gathered()
    for digest, own in taught.items():
        vectors = _vectors(session, digest, [number for number, _ in own])
        for vector, (_, label) in zip(vectors, own, strict=True):
            judged.add(vector, label, digest)
    opinions = _opinions(session, known)
    present = {*judged.labels, *opinions.labels}
    if not judged.labels or len(present) < 2:
        raise SurveyError("teaching damage needs labelled tiles, and two classes")

    labels = tuple(x for x in (*known.values(), NOT_A_SURFACE) if x.id in present)
    examples, others = (x.examples(labels, len(judged.vectors[0])) for x in (judged, opinions))
    learner, every = (
        Learner(examples, others, np.full(len(labels), _OPINIONS_WORTH)),
        join(examples, others),
    )
    logits = learner.held_out(every)
    head, _ = calibrate(learner.fit(), labels, every, every, logits, too_distant=TOO_DISTANT)
    if head.gate.near >= 2:
        raise SurveyError(
            "these tiles are too few to tell a known surface from an unknown one; "
            "label five or more of each class in each of several photos"
        )
    head = replace(head, gate=replace(head.gate, accept=None, accept_family=None))
    walls = every.vectors[[not labels[number].background for number in every.labels]]
    screen = cache(lambda: fit_sky_screen(session.encoder("damage"), walls))
    has_tiles = {digest for (digest,) in store.db.run("SELECT digest FROM tiles")}
    unread = [p for d, p in inventory.by_digest.items() if d not in has_tiles and not p.is_missing]
    for photo in progress(unread, show=session.show_progress and bool(unread)):
        pixels, tiling = session.sources.load(photo), tiling_of(store, photo)
        tiles = TileSet.of(pixels, tiling, session.encoder("damage"), screen())
        store.save_tiles(photo.digest, tiles.to_bytes())

    undamaged = sorted(inventory.undamaged() & present)
    summary = [f"Damage: learnt from {len(examples)} tiles. Maps are never more than suggested."]
    if not undamaged:
        summary.append("No tile is undamaged, so all that is assessed will be called damage.")

    def save(folder: Path, encoder: JoinedEncoder, result: Taught) -> None:
        side = {"training_side": store.note("damage vectors")["training_side"]}
        card = replace(session.card(result), preprocessing=side)
        DamageModel(card, encoder, head, undamaged, screen()).save(folder)

    return Taught(Lesson("damage", head, {"undamaged": undamaged}), len(examples), summary, save)


def _labelled_tiles(
    tiling: Tiling, entries: Sequence[Entry], known: dict[str, Label]
) -> Iterator[tuple[int, str]]:
    """Tiles that a person labelled, and a few inside each damage that one confirmed or drew.

    A dismissed tile is no surface. A dismissed area could be that or a sound one, so it is unused.
    """
    fine = [number for number, tile in enumerate(tiling.tiles) if tile.is_fine]
    boxes = [tiling.box(tiling.tiles[number]) for number in fine]
    for entry in (entry for entry in entries if entry.verdict):
        is_dismissed = entry.status == Decision.DISMISSED
        if entry.spot.layer is Layer.TILE and (is_dismissed or entry.label in known):
            best = fine[box_iou([entry.box], boxes).argmax()]
            yield best, NOT_A_SURFACE.id if is_dismissed else entry.label
        elif entry.kind == Kind.DAMAGE and not is_dismissed and entry.label in known:
            shares = box_containment(boxes, [entry.box])[:, 0]
            if mask := entry.mask:
                shares = np.array([mask.window(*box.pixel_bounds()).mean() for box in boxes])
            inside = np.random.default_rng(0).permutation(np.flatnonzero(shares >= _INSIDE))
            yield from ((fine[number], entry.label) for number in inside[:_TILES_AN_AREA])


def _vectors(session: Session, digest: str, numbers: list[int]) -> Vectors:
    if (stored := session.store.tiles_of(digest)) is not None:
        return TileSet.from_bytes(stored).vectors[numbers]
    photo = session.inventory.by_digest[digest]
    pixels, tiling = session.sources.load(photo), tiling_of(session.store, photo)
    crops = (pixels.crop(tiling.box(tiling.tiles[number])) for number in numbers)
    return session.encoder("damage").embed(crops)


def _opinions(session: Session, known: dict[str, Label]) -> Gathered:
    """Tiles that the survey's damage model, if it has one, found familiar."""
    classes, opinions = session.store.note("damage vectors").get("classes"), Gathered()
    random, digests = np.random.default_rng(0), list(session.inventory.by_digest) if classes else []
    for digest in random.permutation(digests)[: MAX_OPINIONS // 10].tolist():
        if (stored := session.store.tiles_of(digest)) is not None:
            tiles = TileSet.from_bytes(stored)
            rows = random.permutation(np.flatnonzero(tiles.first_labels >= 0))
            for row in rows[: max(MAX_OPINIONS // len(digests), 10)]:
                label = classes[tiles.first_labels[row]]
                opinions.add(
                    tiles.vectors[row], label if label in known else NOT_A_SURFACE.id, digest
                )
    return opinions
