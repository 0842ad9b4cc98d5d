"""Remaking a survey's findings from its heads and advice, and then showing them all at once."""

from collections.abc import Sequence

from heritage_core import Findings
from heritage_core.runtime import progress
from heritage_survey.inventory.inventory import Inventory
from heritage_survey.store.advice import AdviceTable
from heritage_survey.store.pictures import write_outlines
from heritage_survey.store.store import SurveyStore
from heritage_survey.teaching.changes import Changes
from heritage_survey.teaching.taught_heads import TaughtHead
from heritage_survey.teaching.taught_maps import TaughtMaps

# Few enough that a verdict never waits long for the store.
_BATCH = 10


def relabel_photo(
    store: SurveyStore, digest: str, heads: Sequence[TaughtHead | TaughtMaps]
) -> None:
    """Apply the `heads` to a picture that a run has just stored."""
    lesson = store.note("lesson") or 1
    store.save_findings(digest, _relabelled(store, digest, heads), lesson)
    store.show_lesson(lesson, digest)


def relabel_survey(
    inventory: Inventory, heads: Sequence[TaughtHead | TaughtMaps], show_progress: bool
) -> Changes:
    """Make `heads` all that a survey has been taught, and apply them to what its runs found.

    Readers see the earlier findings until the last photo is done. Photos that are out of the folder
    are relabelled too, for they may come back.

    Returns how the findings now differ from the runs' or, with no heads, from the taught ones.
    """
    store, changes = inventory.store, Changes()
    digests, lesson = store.digests(), (store.note("lesson") or 1) + 1
    is_revised = bool(heads) or AdviceTable(store).is_in_use()
    has_maps = inventory.is_taught("damage") or any(head.task == "damage" for head in heads)
    batches = [digests[start : start + _BATCH] for start in range(0, len(digests), _BATCH)]
    for batch in progress(batches, unit="batch", show=show_progress):
        made = {digest: _relabelled(store, digest, heads) for digest in batch if is_revised}
        with store.transaction():
            for digest, findings in made.items():
                store.save_findings(digest, findings, lesson)
        for digest in filter(inventory.by_digest.__contains__, batch):
            changes.add(*inventory.unchecked(digest, *((0, lesson) if is_revised else (None, 0))))
    with store.transaction():
        store.forget_teaching()
        for head in heads:
            store.save_record("lessons", head.task, head.record)
        store.show_lesson(lesson if is_revised else 0)
        store.save_note("lesson", lesson)
    store.drop_old_lessons()
    for photo in inventory.by_digest.values() if has_maps else ():
        stored, findings = store.regions_of(photo.digest), store.findings_of(photo.digest)
        write_outlines(
            store.folder, photo.digest, photo.frame, findings, stored.regions if stored else ()
        )
    return changes


def _relabelled(
    store: SurveyStore, digest: str, heads: Sequence[TaughtHead | TaughtMaps]
) -> Findings:
    findings = untaught = store.findings_of(digest, untaught=True)
    for head in heads:
        findings = head.apply(findings, store, digest)
    if advice := AdviceTable(store).in_force(digest):
        agreement, answer = advice
        return agreement.join(answer, findings, untaught)
    return findings
