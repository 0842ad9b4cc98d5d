"""What the review page can ask and do while a key waits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from heritage_core import Label, SettingsError, Taxonomy, Term
from heritage_survey.advice.remarks import PictureRemarks
from heritage_survey.extras import has_extra
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.grades import standing_grades
from heritage_survey.inventory.refusals import RefusalError
from heritage_survey.review.items import Json, item_of, version_of
from heritage_survey.review.learner import RESTACK, SPREAD, TAKE_BACK, BackgroundLearner
from heritage_survey.review.queue import ReviewQueue
from heritage_survey.review.stacks import StackQueue
from heritage_survey.review.views import PAGE, Clicked, SurveyView
from heritage_survey.store.advice import AdviceTable
from heritage_survey.store.events import Decision, Layer, Redo, Undo
from heritage_survey.store.outlines import cells_path
from heritage_survey.store.store import SurveyStore
from heritage_survey.teaching.changes import CHANGES, Changes
from heritage_survey.teaching.teach import OFF_NOTE

_SAMPLE = 250


class ReviewApi(SurveyView):
    """Each method in `ACTIONS` and `CHANGES` takes and gives plain JSON values."""

    ACTIONS = (
        "lists",
        "stacks",
        "waiting",
        "changed",
        "in_photo",
        "painted",
        "current",
        "learning",
        "change",
    )
    CHANGES = ("judge", "draw", "move", "complete", "link", "paint", "erase", "grade", "undo")

    def __init__(
        self, store: SurveyStore, language: str | None, learner: BackgroundLearner, clicked: Clicked
    ) -> None:
        super().__init__(store, language)
        self._learner, self._clicked = learner, clicked
        self._stacks: StackQueue | None = None
        self._stacked_at: object = None
        self._generation, self._rounds, self._is_sample = 0, 0, False

    def lists(self) -> Json:
        """What seldom changes: the labels, their names, and the photos."""
        language, families = self.inventory.options.language, self.store.terms("family")
        labels = [
            {
                "id": x.id,
                "kind": x.kind,
                "name": x.name(language),
                "names": list(x.names.values()),
                "family": x.family and families.get(x.family, Term(x.family)).name(language),
            }
            for x in self._labels()
        ]
        complete = self.inventory.complete()
        return {
            "labels": labels,
            "used": self.store.queries.labels_in_use(),
            "names": {key: term.name(language) for key, term in self.store.terms("label").items()},
            "photos": [
                [k, p.name, p.width, p.height, p.digest in complete] for k, p in self._keys.items()
            ],
            "hasDisagreements": self._has_disagreements(),
        }

    def stacks(
        self, count: int = 2, skip: Sequence[Sequence[int]] = (), **filters: str
    ) -> list[Json]:
        """The next stacks. `skip` has the `key` of each that the page has, or has passed over."""
        result, learner = self._learner.result, self._learner
        if learner.rounds != self._rounds and result.stacks:
            self._deal(result.stacks)
            self._rounds = learner.rounds
        if self._stacks is None or (self._stacked_at != self._revision and not learner.is_busy):
            # A large survey starts on a sample, while the other process stacks it all.
            self._deal(first := StackQueue.of(self.inventory, _SAMPLE))
            self._is_sample = len(first.digests) == _SAMPLE
            if self._is_sample:
                learner.request(RESTACK)
        assert self._stacks is not None
        numbers = {number for generation, number in skip if generation == self._generation}
        stacks = self._stacks.take(self.inventory, min(count, 4), skip=numbers, **filters)
        if self._is_sample and not stacks:
            self._deal(StackQueue.of(self.inventory))
            return self.stacks(count, skip, **filters)
        return [
            {
                "key": (self._generation, stack.number),
                "label": stack.label,
                "isNearMiss": stack.is_near_miss,
                "items": [item_of(entry) for entry in stack.entries],
            }
            for stack in stacks
        ]

    def waiting(self, skip: int, **filters: str) -> list[Json]:
        """A page of single findings with no verdict."""
        entries = self._queue().take(PAGE, skip=skip, **filters)
        return [
            item_of(entry) | {"advice": PictureRemarks(self.store, entry.digest).on(entry)}
            for entry in entries
        ]

    def changed(self, skip: int) -> list[Json]:
        """A page of what teaching has changed."""
        changes = self._learner.result.changes or Changes()
        some = sorted(changes.some, key=lambda pair: (pair[0], pair[1].label))[skip : skip + PAGE]
        return self.current([item_of(entry) | {"change": change} for change, entry in some])

    def in_photo(self, key: str) -> Json:
        """A photo's kept findings, and whether it is complete."""
        photo = self.photo(key)
        entries = [entry for entry in self.inventory.entries_of(photo.digest) if entry.object]
        return {
            "items": [*map(item_of, entries)],
            "complete": self.inventory.is_complete(photo.digest),
            "remark": self.inventory.completion_remark(photo.digest),
        }

    def painted(self, key: str) -> Json:
        """A photo's strokes, the survey's number of each class, and its building's grades."""
        photo, inventory = self.photo(key), self.inventory
        strokes = [entry for entry in inventory.verdicts(Layer.STROKE) if entry.is_stroke]
        labels = [x.label if x.status != Decision.DISMISSED else "" for x in strokes]
        grades = standing_grades(inventory).get(photo.building, [])
        return {
            "strokes": [
                {"id": stroke.id, "label": label, "area": cells_path(stroke.outline)}
                for stroke, label in zip(strokes, labels, strict=True)
                if stroke.digest == photo.digest
            ],
            "counts": sorted(Counter(labels).items()),
            "building": photo.building,
            "grades": [(given.grade, given.remark) for given in grades],
        }

    def current(self, items: Sequence[Json]) -> list[Json]:
        """Return the items as they now are."""
        return [
            item | item_of(entry) | {key: item[key] for key in ("is_random", "is_match")}
            for item, entry in zip(items, self.entries(items), strict=True)
        ]

    def change(self, name: str, checker: str, **values: Any) -> Json:
        """Make one of `CHANGES` as one action of `checker`, and return the action's id."""
        if name not in self.CHANGES:
            raise SettingsError(f"unknown action '{name}'")
        self.inventory.checker = checker
        with self.store.transaction():
            self.inventory.last_action = ""
            items = getattr(self, name)(**values)
        return {"action": self.inventory.last_action, "items": items}

    def judge(
        self,
        action: str,
        items: Sequence[Json],
        label: str = "",
        kind: str | None = None,
        note: str = "",
    ) -> list[Json]:
        """Confirm, dismiss or relabel items, and return what each has become."""
        inventory, entries = self.inventory, self._unchanged(items)
        if action == "relabel":
            inventory.relabel(entries, self._label(label, kind), kind=kind, note=note)
        else:
            {"confirm": inventory.confirm, "dismiss": inventory.dismiss}[action](entries, note=note)
        judged = (x.sighting for x in self.store.ledger.action(inventory.last_action))
        return [
            next(item_of(e) for e in inventory.entries_of(x.digest) if x.id in e.ids)
            for x in judged
        ]

    def draw(self, photo: str, box: Sequence[float], label: str, kind: str, **options: Any) -> None:
        """Add a thing that the models missed, with its outline if a click made one."""
        found = self.photo(photo)
        region = self._clicked.get((found.digest, found.clip(box)), box)
        self.inventory.draw(found.name, region, self._label(label, kind), kind, **options)

    def move(self, items: Sequence[Json], box: Sequence[float], note: str = "") -> None:
        """Give the items of one box, such as a component and its motif, another."""
        self.inventory.move(self._unchanged(items), box, note=note)

    def complete(
        self, photo: str, is_complete: bool, shown: Sequence[Json], note: str = ""
    ) -> None:
        """Mark a photo complete, which confirms the suggestions that were `shown`, or open it."""
        waiting = [entry for entry in self._unchanged(shown) if entry.is_unchecked_ornament]
        self.inventory.mark_complete(
            self.photo(photo).name, is_complete, confirming=waiting, note=note
        )

    def link(self, pairs: Sequence[Sequence[Json]], is_same: bool, note: str = "") -> None:
        """Say that each pair is one object, or two."""
        entries = [(first, second) for first, second in map(self.entries, pairs)]
        (self.inventory.merge if is_same else self.inventory.split)(entries, note=note)

    def paint(self, photo: str, label: str, **stroke: Any) -> None:
        """Add a stroke. One with no `label` marks what is no surface."""
        chosen = self._label(label or "background", "damage")
        self.inventory.paint(self.photo(photo).name, label=chosen, **stroke)
        self._learner.note_stroke()

    def erase(self, photo: str, ids: Sequence[int], note: str = "") -> None:
        """Take away the strokes with these `ids`."""
        entries = self.inventory.entries_of(self.photo(photo).digest)
        self.inventory.erase([entry for entry in entries if entry.id in ids], note=note)

    def grade(self, building: str, grade: str, note: str = "") -> None:
        """Say what condition a building is in."""
        self.inventory.grade(building, grade, note=note)

    def undo(self, action: str, is_redo: bool) -> None:
        """Take back an `action`, or put it back."""
        if not self.store.ledger.action(action):
            raise SettingsError(f"unknown action '{action}'")
        self.inventory.record([(Redo if is_redo else Undo)(action)])
        if self._stacks:
            self._stacks.reopen()

    def learning(self, turn: str = "") -> Json:
        """Return how background teaching stands, after a `turn` to "on", "off" or "back".

        The turn `SPREAD` maps all photos' damage now, and writes the model.
        """
        learner = self._learner
        if turn == SPREAD:
            learner.request(SPREAD)
        elif turn:
            self.store.save_note(OFF_NOTE, turn != "on")
            learner.is_on = turn == "on"
        if turn == "back":
            learner.request(TAKE_BACK)
        changes = learner.result.changes
        return {
            "isOn": learner.is_on,
            "isBusy": learner.is_busy,
            "isTaught": bool(self.store.taught_tasks()),
            "isTakenBack": learner.result.is_taken_back,
            "saved": learner.result.saved,
            "rounds": learner.rounds,
            "error": learner.result.error,
            "changes": changes and {x: changes.by_label(x).most_common() for x in CHANGES},
        }

    def _deal(self, stacks: StackQueue) -> None:
        self._stacks, self._stacked_at, self._is_sample = stacks, self._revision, False
        self._generation += 1

    def _unchanged(self, items: Sequence[Json]) -> list[Entry]:
        """The items' entries, unless one of them has had a verdict since it was shown."""
        pairs = list(zip(items, self.entries(items), strict=True))
        if stale := sum(
            version_of(entry) not in ("", item["version"]) or entry.label != item["label"]
            for item, entry in pairs
        ):
            raise RefusalError("stale", stale)
        return [
            replace(
                entry,
                is_random=entry.is_random or bool(item["is_random"]),
                is_match=bool(item["is_match"]),
            )
            for item, entry in pairs
        ]

    def _queue(self) -> ReviewQueue:
        """The single findings, which are read once for each state of the survey."""
        if "queue" not in self.memo:
            self.memo["queue"] = ReviewQueue(self.inventory)
        return self.memo["queue"]  # type: ignore[no-any-return]

    def _has_disagreements(self) -> bool:
        """Whether any finding waits on which an adviser and the local model differ."""
        is_advised = AdviceTable(self.store).is_in_use()
        first = self._queue().take(1, order="disagreement") if is_advised else []
        return any(entry.model.startswith("adviser:") for entry in first)

    def _labels(self) -> list[Label]:
        """The survey's labels, and the damage paper's classes to paint with."""
        labels = self.store.labels()
        if has_extra("damage"):
            known = {(label.kind, label.id) for label in labels}
            labels += [x for x in Taxonomy.load("damage").labels if (x.kind, x.id) not in known]
        return labels

    def _label(self, text: str, kind: str | None) -> Label | str:
        return next((x for x in self._labels() if (x.id, x.kind) == (text, kind)), text)
