"""Survey a folder of building photos and write a report of the ornament in them."""

from heritage_survey.demo import run_demo
from heritage_survey.pipeline import PRESETS, Pipeline, Recognizer
from heritage_survey.report import ReportOptions, write_report
from heritage_survey.running import SurveyRun, run_survey
from heritage_survey.store import SurveyError, SurveyStore

__all__ = [
    "PRESETS",
    "Pipeline",
    "Recognizer",
    "ReportOptions",
    "SurveyError",
    "SurveyRun",
    "SurveyStore",
    "run_demo",
    "run_survey",
    "write_report",
]
