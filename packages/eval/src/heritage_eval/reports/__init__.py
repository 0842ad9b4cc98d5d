"""Reports: results as terminal tables, JSON, a printable page, CSV tables and SVG figures."""

from heritage_eval.reports.report import Report
from heritage_eval.reports.tables import Table

__all__ = ["Report", "Table"]
