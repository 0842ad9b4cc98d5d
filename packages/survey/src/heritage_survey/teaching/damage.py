"""Learning damage from people's strokes, and from the areas that they corrected."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from heritage_core import Kind, Label, ModelCard, Region
from heritage_damage import DamageModel, Painter
from heritage_survey.inventory.entries import KEPT, Entry
from heritage_survey.inventory.reader import InventoryReader
from heritage_survey.store.database import SurveyError
from heritage_survey.store.events import Decision, Layer
from heritage_survey.store.pictures import are_whole, read_preview
from heritage_survey.teaching.context import TeachingContext, TeachingResult
from heritage_survey.teaching.taught_maps import TaughtMaps, open_painter

NOT_A_SURFACE = Label("not_a_surface", kind=Kind.DAMAGE, background=True)
"""The class of a dismissed stroke."""


def learn_maps(inventory: InventoryReader, painter: Painter) -> DamageModel | None:
    """Fit a model to all of a survey's examples of damage, on the previews of their photos.

    Corrections alone do not show what the rest of a wall looks like. So until somebody paints,
    the run's other areas in the corrected photos serve as pseudo-labels.

    Returns None if there are fewer than two classes.
    """
    judged, by_photo = inventory.verdicts(Layer.DAMAGE, Layer.STROKE), defaultdict(list)
    examples = [entry for entry in judged if entry.teaches_damage]
    # A deleted photo leaves no preview to learn from.
    examples = [entry for entry in examples if are_whole(inventory.folder, entry.digest)]
    for entry in sorted(examples, key=lambda x: x.verdicts[-1].order):
        by_photo[entry.digest].append(entry)
    is_painted, photos = any(entry.is_stroke for entry in examples), []
    for digest, entries in by_photo.items():
        found = [] if is_painted else inventory.store.queries.finding_entries(digest, lesson=0)
        preview, photo = read_preview(inventory.folder, digest), inventory.by_digest[digest]
        marks = [
            (
                NOT_A_SURFACE.id if entry.status == Decision.DISMISSED else entry.label,
                Region.from_mask(entry.outline.placed((photo.width, photo.height), preview.frame)),
            )
            for entry in (*(x for x in found if x.is_area and x.kind == Kind.DAMAGE), *entries)
        ]
        photos.append((preview, marks))
    labels = [label for label in inventory.store.labels() if label.kind is Kind.DAMAGE]
    classes = sorted({label for _, marks in photos for label, _ in marks})
    sound = list(filter(inventory.is_sound, classes))
    return painter.teach(photos, [*labels, NOT_A_SURFACE], sound) if len(classes) > 1 else None


def teach_damage(context: TeachingContext, examples: Sequence[Entry]) -> TeachingResult:
    """Learn to map the classes of these `examples`, which are all that the survey has."""
    painter = open_painter(context.loader)
    model = learn_maps(context.inventory, painter)
    if model is None:
        raise SurveyError("teaching damage needs strokes of two classes; paint a sound surface too")
    details, arrays = painter.to_record(model)
    taught = sorted({(entry.was or "", entry.label) for entry in examples if entry.status in KEPT})
    summary = [f"Damage: learnt from {len(examples)} marks. Maps are never more than suggested."]
    if not model.undamaged:
        summary.append("No sound surface is painted, so all that is assessed is called damage.")

    def save(card: ModelCard, folder: Path) -> None:
        model.card = replace(model.card, training=card.training, scores=card.scores)
        model.save(folder)

    head = TaughtMaps(({"model": details, "taught": taught}, arrays), model)
    return TeachingResult(head, model.labels, len(examples), summary, save)
