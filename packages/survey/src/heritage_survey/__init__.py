"""Survey a folder of building photos, then check, teach, search and export what was found."""

from heritage_core import Recognizer
from heritage_motif.describing import Describer
from heritage_survey.advice.asking import ask_survey
from heritage_survey.exports.export import export_survey
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.inventory import Inventory
from heritage_survey.inventory.merging import merge_surveys
from heritage_survey.inventory.search import Match, SurveySearch
from heritage_survey.report.options import ReportOptions
from heritage_survey.review.server import review_survey
from heritage_survey.review.stacks import StackQueue
from heritage_survey.run.demo import run_demo
from heritage_survey.run.fetch import fetch_survey_weights
from heritage_survey.run.pipeline import Pipeline
from heritage_survey.run.protocols import Examiner, StoredProposer
from heritage_survey.run.ray_workers import RayWorkers
from heritage_survey.run.runner import SurveyRun, run_survey
from heritage_survey.store.database import SurveyError
from heritage_survey.store.store import SurveyStore
from heritage_survey.teaching.teach import Teaching, teach_survey, undo_teaching

__version__ = "0.1.0"

__all__ = [
    "Describer",
    "Entry",
    "Examiner",
    "Inventory",
    "Match",
    "Pipeline",
    "RayWorkers",
    "Recognizer",
    "ReportOptions",
    "StackQueue",
    "StoredProposer",
    "SurveyError",
    "SurveyRun",
    "SurveySearch",
    "SurveyStore",
    "Teaching",
    "ask_survey",
    "export_survey",
    "fetch_survey_weights",
    "merge_surveys",
    "review_survey",
    "run_demo",
    "run_survey",
    "teach_survey",
    "undo_teaching",
]
