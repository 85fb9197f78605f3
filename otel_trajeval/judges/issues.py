"""Reads the issues that a judge names. They are optional, so a malformed one never costs a run its scores."""

from typing import Any, get_args

from otel_trajeval.model.verdict import Issue, IssueCategory

MAX_ISSUES, _MAX_MESSAGE = 10, 500


def read_issues(given: Any, step_count: int) -> list[Issue]:
    """An unknown category is `other`, because it becomes a metric label. A step that the run lacks is None."""
    issues = []
    for each in given if isinstance(given, list) else ():
        if isinstance(each, dict) and isinstance(category := each.get("category"), str):
            step, message = each.get("step"), each.get("message")
            known: Any = category if category in get_args(IssueCategory) else "other"
            issues.append(
                Issue(
                    step if type(step) is int and 0 <= step < step_count else None,
                    known,
                    message[:_MAX_MESSAGE] if isinstance(message, str) else "",
                )
            )
    return issues[:MAX_ISSUES]
