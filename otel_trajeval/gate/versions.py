"""What a gate graded, and what graded it."""

import asyncio
import hashlib
from collections.abc import Iterable
from pathlib import Path

from otel_trajeval import __version__
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.evaluation.records import Record
from otel_trajeval.gate.result import GateVersions
from otel_trajeval.gate.store import is_result, read_result
from otel_trajeval.goldens.masks import kinds_only
from otel_trajeval.judges.building import build_judge
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Trajectory
from otel_trajeval.model.content import canonical


def grader_versions(evaluator: Evaluator, settings: JudgeSettings) -> GateVersions:
    judge = build_judge(settings)
    asyncio.run(judge.close())
    return GateVersions(
        policy=evaluator.policy.version,
        goldens=evaluator.goldens.version,
        rubric=judge.rubric,
        judge=judge.name,
        trajeval=__version__,
        renames=evaluator.policy.renames(None),
    )


def add_agent_versions(
    versions: GateVersions, pairs: list[tuple[Trajectory, Record]], files: list[Path], agent_version: str | None
) -> None:
    """Takes each run as it was made, and as it is kept."""
    runs = [record.run for _, record in pairs]
    names = (" ".join(filter(None, (run.service, run.service_version))) for run in runs)
    versions.agent = [agent_version] if agent_version else _distinct(names)
    versions.model = _distinct(step.model or step.name for run in runs for step in run.steps if step.kind == "llm_call")
    # Redacted, so that a customer's address in a prompt is no new prompt.
    versions.prompts = _distinct(digest(kinds_only(text)) for run in runs for text in run.instructions)
    schemas: dict[str, set[str]] = {}
    for run, record in pairs:
        for step, kept in zip(run.steps, record.run.steps, strict=True):
            if step.schema and kept.name:
                schemas.setdefault(kept.name, set()).add(step.schema)
    # A result that is graded again has the hashes, and no longer the schemas.
    for path in filter(is_result, files):
        versions.tools |= read_result(path).versions.tools
    versions.tools |= {tool: digest(sorted(texts)) for tool, texts in sorted(schemas.items())}


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()[:12]


def _distinct(names: Iterable[str | None]) -> list[str]:
    return sorted({name for name in names if name})
