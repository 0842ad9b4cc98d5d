"""What the review page asks that can take seconds. It has its own connection, so no key waits."""

import base64
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from heritage_core import Photo, box_containment
from heritage_encoders import EncoderLoader
from heritage_survey.inventory.entries import KEPT, Entry
from heritage_survey.inventory.notices import notices_of
from heritage_survey.inventory.outlining import Outliner, boxes_to_outline
from heritage_survey.inventory.reader import SurveyPhoto
from heritage_survey.inventory.search import MAX_MATCHES, SurveySearch
from heritage_survey.inventory.sources import Sources
from heritage_survey.inventory.tally import tally
from heritage_survey.review.items import Json, item_of
from heritage_survey.review.same_object import merged_pairs, propose_twins
from heritage_survey.review.stacking import MAX_STACK
from heritage_survey.review.views import PAGE, Clicked, SurveyView
from heritage_survey.store.box_masks import save_box_masks
from heritage_survey.store.events import Decision
from heritage_survey.store.matching import distinct
from heritage_survey.store.outlines import entry_path, outline_path
from heritage_survey.store.pictures import read_preview
from heritage_survey.store.store import SurveyStore
from heritage_survey.teaching.taught_maps import open_painter

if TYPE_CHECKING:
    from heritage_damage import Painter


class SlowApi(SurveyView):
    """Each method in `ACTIONS` takes and gives plain JSON values."""

    ACTIONS = ("counts", "checked", "disputed", "twins", "search", "like", "outline", "sketch")

    def __init__(
        self, store: SurveyStore, language: str | None, loader: EncoderLoader, clicked: Clicked
    ) -> None:
        super().__init__(store, language)
        self._loader, self._clicked = loader, clicked
        self._last_photo: Photo | None = None
        self._outliner = Outliner(store, loader)

    def counts(self) -> Json:
        """Return the verdicts, and the findings and objects that the report would count."""
        counts = sum(self._tallies().values(), Counter[str]())
        notices = notices_of(self.inventory, disputed=counts["disputed"])
        return {
            "notices": notices,
            **{key: counts[key] for key in ("checked", "kept", "objects", "complete")},
        }

    def checked(self, skip: int, label: str = "", place: str = "") -> list[Json]:
        """Return a page of what has a verdict, the newest first."""
        inventory = self.inventory
        photos = {photo.digest for photo in inventory.photos.values() if photo.lies_in(place)}

        def entries() -> Iterator[Entry]:
            for event, subject in self.store.ledger.verdict_ids(label):
                for digest in sorted(inventory.relations.versions(subject).keys() & photos):
                    found = (e for e in inventory.entries_of(digest) if not e.is_stroke)
                    yield from (e for e in found if e.verdict and e.verdict.id == event)

        return [*map(item_of, islice(entries(), skip, skip + PAGE))]

    def disputed(self, skip: int) -> list[Json]:
        """Return a page of the entries on which checkers disagree."""
        digests = (digest for digest, counts in self._tallies().items() if counts["disputed"])
        entries = (
            e for x in digests for e in self.inventory.entries_of(x) if e.is_disputed and e.is_first
        )
        return [*map(item_of, islice(entries, skip, skip + PAGE))]

    def twins(self, skip: int, merged: bool) -> list[Json]:
        """Return a page of pairs that may be one object or, if `merged`, that a person said are."""
        pairs = (merged_pairs if merged else propose_twins)(self.inventory)
        return [item_of(a) | {"twin": item_of(b)} for a, b in islice(pairs, skip, skip + PAGE)]

    def search(
        self, skip: int = 0, words: str = "", like: Json | None = None, picture: bytes = b""
    ) -> list[Json]:
        """Return a page of the things that match words, an item or a picture's bytes."""
        search, count = self._search, min(int(skip) + PAGE, MAX_MATCHES)
        if like:
            matches = search.by_region(self.photo(like["photo"]).name, like["box"], count)
        else:
            matches = (
                search.by_picture(picture, count) if picture else search.by_words(words, count)
            )
        return [item_of(match.entry) for match in matches[int(skip) :]]

    def like(self, photo: str, box: Sequence[float], label: str, kind: str) -> list[Json]:
        """A stack to give a box's `label`: things that look like it, each once.

        A finding of another `kind` stays what it is, so its box is offered with no label.
        """
        inventory, source = self.inventory, self.photo(photo)
        stack = []
        for match in self._search.by_region(source.name, box, 4 * MAX_STACK):
            entry = match.entry
            if entry.kind != kind or entry.status not in (*KEPT, Decision.DISMISSED):
                entry = inventory.blank(entry.digest, entry.box)
            others = inventory.entries_of(entry.digest)
            taken = [e.box for e in others if e.label == label and e.object and e.id != entry.id]
            taken += [source.clip(box)] if entry.digest == source.digest else []
            is_new = all(distinct([other, entry.box]).all() for other in taken)
            if is_new and not (entry.verdict or inventory.is_complete(entry.digest)):
                stack.append(item_of(entry))
        return stack[:MAX_STACK]

    def outline(self, key: str, x: float, y: float, fresh: bool = False) -> list[Json]:
        """The boxes and SVG outlines of the things at a point, the likeliest first.

        They are the run's own regions. With `fresh`, SAM is prompted at the point instead.
        """
        photo, own = self.photo(key), self.store.regions_of(self.photo(key).digest)
        if fresh:
            found = self._outliner.sam.outline(self._pixels(photo), points=[(x, y)])
            regions = [found] if found else []
            self._clicked |= {(photo.digest, photo.clip(r.box)): r for r in regions}
        elif own is None:
            regions = []
        else:
            holds = box_containment([(x, y, x + 1e-3, y + 1e-3)], own.boxes)[0]
            regions = [own.regions[int(n)] for n in np.flatnonzero(holds * own.is_proposal)]
            point = int(x), int(y), int(x) + 1, int(y) + 1
            regions = [r for r in regions if not r.mask or r.mask.window(*point).any()]
            regions.sort(key=lambda region: -region.score / region.box.area**0.02)
        return [{"box": photo.clip(r.box), "path": outline_path(r, photo.frame)} for r in regions]

    def kept_outlines(self, key: str) -> list[Json]:
        """The boxes and SVG outlines of a photo's ornament, which SAM makes if the run did not.

        It takes the lock itself, and lets it go while SAM runs.
        """
        with self.lock:
            self.refresh()
            photo = self.photo(key)
            kept = (x for x in self.inventory.entries_of(photo.digest) if x.object)
            boxes = boxes_to_outline(self.store, photo.digest, kept)
        masks = self._outliner.outline(photo, boxes)
        with self.lock:
            if masks:
                save_box_masks(self.store, photo.digest, masks)
            entries = self.inventory.entries_of(photo.digest)
        outlined = (x for x in entries if x.object and x.packed_mask and not x.is_area)
        return [{"box": x.box, "path": entry_path(x, photo.frame)} for x in outlined]

    def sketch(self, key: str) -> Json | None:
        """A photo's map by all the survey's strokes, or None until they are of two classes.

        Its `cells` are a byte each, in base64: an index into `labels`, or 255 for not assessed.
        """
        preview = read_preview(self.inventory.folder, self.photo(key).digest)
        self._painter.prepare(preview)  # The slow part, which can be done before the first stroke.
        from heritage_survey.teaching.damage import learn_maps

        if (model := learn_maps(self.inventory, self._painter)) is None:
            return None
        damage = model.map(preview)
        return {
            "cells": base64.b64encode(damage.cells.astype(np.uint8).tobytes()).decode(),
            "width": damage.cells.shape[1],
            "labels": ["" if label.background else label.id for label in damage.labels],
            "shares": damage.shares,
            "assessed": damage.assessed,
        }

    def full_size(self, key: str) -> bytes:
        """The upright photo as a JPEG with no metadata."""
        file = io.BytesIO()
        Image.fromarray(self._pixels(self.photo(key)).pixels).save(file, "JPEG", quality=92)
        return file.getvalue()

    def _tallies(self) -> dict[str, Counter[str]]:
        """Each picture's counts. Only those that the ledger's new events affect are made again."""
        inventory, ledger = self.inventory, self.store.ledger
        tallies: dict[str, Counter[str]] = self.memo.setdefault("tallies", {})
        since, self.memo["length"] = self.memo.get("length", 0), ledger.length()
        changed, relations = ledger.subjects_since(since), inventory.relations
        linked = {x for link in relations.links for x, _ in (link.first, link.second)}
        shared = {version for digest in linked for version in relations.versions(digest)}
        changed = {version for digest in changed for version in relations.versions(digest)}
        if "" in changed:  # Links were made or undone.
            changed |= self.memo.get("shared", set())
        self.memo["shared"] = shared
        changed |= shared if changed & {"", *shared} else set()
        for digest in inventory.by_digest:
            if digest in changed or digest not in tallies:
                tallies[digest] = tally(inventory.entries_of(digest))
                tallies[digest]["complete"] = int(inventory.is_complete(digest))
        return tallies

    def _pixels(self, photo: SurveyPhoto) -> Photo:
        if self._last_photo is None or self._last_photo.digest != photo.digest:
            if "sources" not in self.memo:
                self.memo["sources"] = Sources(self.inventory)
            self._last_photo = self.memo["sources"].load(photo)
        assert self._last_photo is not None
        return self._last_photo

    @property
    def _search(self) -> SurveySearch:
        if "search" not in self.memo:
            self.memo["search"] = SurveySearch(self.inventory, loader=self._loader)
        search: SurveySearch = self.memo["search"]
        return search

    @cached_property
    def _painter(self) -> "Painter":
        return open_painter(self._loader)
