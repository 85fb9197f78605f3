"""Where a report's runs come from."""

from pathlib import Path

from msgspec import Struct

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.evaluation.records import Record, records_of
from otel_trajeval.gate.formatting import listed
from otel_trajeval.gate.result import GateResult
from otel_trajeval.gate.store import is_result, read_result
from otel_trajeval.judges.batch import judge_all
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import InputError
from otel_trajeval.recorded.recent import Stores, recent_runs
from otel_trajeval.recorded.runs import Progress, check_runs


class Source(Struct):
    title: str
    records: list[Record]
    caveat: str | None = None


def gate_result(files: list[Path]) -> GateResult | None:
    results = [path for path in files if is_result(path)]
    if results and len(files) > 1:
        raise InputError(f"{results[0]} is a gate result, which makes a report on its own; name no other file")
    return read_result(results[0]) if results else None


def from_files(files: list[Path], evaluator: Evaluator, judge: JudgeSettings, progress: Progress | None) -> Source:
    records = records_of(judge_all(check_runs(files, evaluator, progress), judge, evaluator), evaluator)
    return Source(listed([path.name or str(path) for path in files], 3), records)


def from_service(stores: Stores, evaluator: Evaluator) -> Source:
    caveat = "The service keeps only flagged and sampled runs, so these counts are not rates of all its traffic."
    return Source("Recent runs", records_of(recent_runs(stores), evaluator), caveat)
