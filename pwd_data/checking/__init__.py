"""Auditing a dataset: broken images, faults in its labels, and leaks between its splits."""

from pwd_data.checking.audit import CheckResult, check
from pwd_data.checking.findings import Finding, Leak

__all__ = ["CheckResult", "Finding", "Leak", "check"]
