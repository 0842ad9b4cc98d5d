"""Survey a folder of building photos, then check, teach, search and export what was found."""

from heritage_survey.database import SurveyError
from heritage_survey.demo import run_demo
from heritage_survey.describing import Describer
from heritage_survey.entries import Entry
from heritage_survey.exports.export import FORMATS, export_survey
from heritage_survey.fetching import fetch_survey_weights
from heritage_survey.inventory import Inventory
from heritage_survey.objects import Objects
from heritage_survey.options import ReportOptions
from heritage_survey.pipeline import PRESETS, Pipeline, Recognizer
from heritage_survey.ray_workers import RayWorkers
from heritage_survey.report import write_report
from heritage_survey.review.queue import ReviewQueue
from heritage_survey.review.server import review_survey
from heritage_survey.review.twins import propose_twins
from heritage_survey.running import SurveyRun, run_survey
from heritage_survey.searching import Match, SurveySearch
from heritage_survey.store import SurveyStore
from heritage_survey.teaching.teach import Teaching, teach_survey, undo_teaching

__all__ = [
    "FORMATS",
    "PRESETS",
    "Describer",
    "Entry",
    "Inventory",
    "Match",
    "Objects",
    "Pipeline",
    "RayWorkers",
    "Recognizer",
    "ReportOptions",
    "ReviewQueue",
    "SurveyError",
    "SurveyRun",
    "SurveySearch",
    "SurveyStore",
    "Teaching",
    "export_survey",
    "fetch_survey_weights",
    "propose_twins",
    "review_survey",
    "run_demo",
    "run_survey",
    "teach_survey",
    "undo_teaching",
    "write_report",
]
