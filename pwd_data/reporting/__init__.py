"""A dataset on one HTML page that needs no network and runs no script."""

from pwd_data.reporting.page import ReportResult, report

__all__ = ["ReportResult", "report"]
