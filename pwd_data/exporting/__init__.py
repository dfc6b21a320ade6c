"""Stand-alone copies of a dataset in other formats."""

from pwd_data.exporting.command import ExportResult, export

__all__ = ["ExportResult", "export"]
