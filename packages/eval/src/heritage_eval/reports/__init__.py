"""Each result as a terminal table, JSON, and an HTML page with plots."""

from heritage_eval.reports.datasets import audit_report, split_report
from heritage_eval.reports.report import Report
from heritage_eval.reports.scores import boxes_report, classes_report, hit_rate_report

__all__ = [
    "Report",
    "audit_report",
    "boxes_report",
    "classes_report",
    "hit_rate_report",
    "split_report",
]
