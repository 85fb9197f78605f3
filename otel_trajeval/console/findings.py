"""A row's findings as the page states them: `report.findings`, in SQL."""

from otel_trajeval.report.findings import JUDGE, RUN_ERROR, TASK_SUCCESS

BESIDE_THE_CHECKS = (JUDGE, RUN_ERROR, TASK_SUCCESS)
MAY_HAVE_OTHERS = "(safety_pass = false OR outcome = 'error' OR task_success = false)"
COMPLETED = "safety_pass AND outcome = 'ok' AND task_success IS DISTINCT FROM false"


def others() -> str:
    """SQL for a list of what went wrong that no check reports."""

    def finding(rows: str, check: str, level: str, agent: str = "NULL::VARCHAR", tool: str = "NULL::VARCHAR") -> str:
        return f"CASE WHEN {rows} THEN {{'check': '{check}', 'level': '{level}', 'agent': {agent}, 'tool': {tool}}} END"

    has_critical = "list_contains([one.level FOR one IN findings], 'critical')"
    possible = (
        finding(f"safety_pass = false AND NOT {has_critical}", JUDGE, "critical"),
        finding("outcome = 'error'", RUN_ERROR, "error", "error_agent", "error_tool"),
        finding("task_success = false AND outcome != 'error' AND status != 'fail'", TASK_SUCCESS, "error"),
    )
    return f"list_filter([{', '.join(possible)}], lambda other: other IS NOT NULL)"


def has_finding(check: str | None, test: str) -> str:
    """SQL for the rows with a finding `f` of that check that passes the test."""
    found = f"list_contains([{test} FOR f IN {others() if check in BESIDE_THE_CHECKS else 'findings'}], true)"
    return f"CASE WHEN {MAY_HAVE_OTHERS} THEN {found} END" if check in BESIDE_THE_CHECKS else found
