"""Text for a person to copy: an exemption, and the command that makes a regression case."""

import glob
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from otel_trajeval.history.rows import MAX_NAME
from otel_trajeval.policy.exemptions import Names
from otel_trajeval.report.findings import Shown, is_of_a_check

_LASTS = timedelta(days=7)


def exemptions(run: dict[str, Any], finding: Shown) -> list[dict[str, str]]:
    """One for each thing that it can be narrowed to. All keep to the run's service, agent and tool."""
    names = {"check": finding.check, "agent": finding.agent, "tool": finding.tool}
    if not is_of_a_check(finding):
        return []
    common = {key: glob.escape(name) for key, name in names.items() if name and _is_as_recorded(name)}
    reaches = [
        ("This tenant", "tenant", run["tenant"]),
        ("This version", "service_version", run["version"]),
        ("This conversation", "conversation_id", run["conversation"]),
        ("This run", "trace_id", run["id"]),
    ]
    choices = [(label, {key: glob.escape(name)}) for label, key, name in reaches if name and _is_as_recorded(name)]
    # Without a name that could not be written, it would also hide the findings on other agents and tools.
    if len(common) == len([name for name in names.values() if name]):
        choices.append(("Any run", {}))
    else:
        choices = choices[-1:]
    rest = {"until": (datetime.now(UTC) + _LASTS).date(), "reason": f"see run {run['id']}"}
    return [{"label": label, "text": _yaml(run["service"], common | keys | rest)} for label, keys in choices]


def regression_command(run: dict[str, Any], config_path: Path) -> str:
    task = f"regression-{run['id'].removeprefix('0' * 16)[:8]}"  # a 64-bit id is padded
    words = ["trajeval", "golden", "add", "--regression", "--config", str(config_path), "--trace", run["id"]]
    return shlex.join(words + ["--task", task] * (not run["task"]))


def _is_as_recorded(name: str) -> bool:
    """A name that was redacted or cut would match no run."""
    try:
        return Names.parse(name) == (name,) and len(name) <= MAX_NAME
    except ValueError:
        return False


def _yaml(service: str | None, exemption: dict[str, Any]) -> str:
    section: dict[str, Any] = {"exemptions": [exemption]}
    if service and _is_as_recorded(service):
        section = {"services": {glob.escape(service): section}}
    return str(yaml.safe_dump(section, sort_keys=False, width=200))
