"""Adding the ledger of another copy of a survey."""

import os

from heritage_core.files import locked
from heritage_survey.inventory.inventory import Inventory
from heritage_survey.report.report import write_report
from heritage_survey.store.advice import AdviceTable
from heritage_survey.store.database import SurveyError
from heritage_survey.store.store import SurveyStore
from heritage_survey.teaching.relabelling import relabel_survey
from heritage_survey.teaching.taught_heads import load_taught_heads


def merge_surveys(survey: str | os.PathLike[str], other: str | os.PathLike[str]) -> int:
    """Add to a `survey` all that people did in an `other` copy, and return how many events are new.

    The other copy is only read. Merging in either order, and any number of times, gives the same
    ledger. Verdicts that differ are all kept, and `Entry.is_disputed` marks their objects.
    An adviser's answers come too.

    Examples:
        >>> import shutil
        >>> with Inventory(shutil.copytree("survey/", "laptop/"), checker="Li") as inventory:
        ...     inventory.draw("weiyang/house 1/gate.jpg", (20, 20, 60, 60), "bat")
        >>> merge_surveys("survey/", "laptop/"), merge_surveys("survey/", "laptop/")
        (1, 0)
    """
    with SurveyStore(survey) as store, SurveyStore(other) as theirs:
        if store.folder.samefile(theirs.folder):
            raise SurveyError(f"{other} is the survey itself; name another copy of it")
        if not set(store.digests()).intersection(theirs.digests()):
            raise SurveyError(f"{other} has none of the photos of {survey}, so it is no copy of it")
        with store.transaction():
            before = store.ledger.length()
            store.ledger.merge(theirs.ledger)
            store.add_vocabulary(theirs.labels(), theirs.terms("family").values(), is_own=True)
            added = store.ledger.length() - before
        advice = AdviceTable(store)
        if AdviceTable(theirs).models():
            with locked(store.folder):  # Answers change the findings, as a run does.
                if advice.merge(AdviceTable(theirs)) and advice.is_in_use():
                    relabel_survey(Inventory(store), load_taught_heads(store), False)
    write_report(survey)
    return added
