"""Runs whose right scores are known, their sheet, and judges that know them more or less well."""

import csv
import io
import json
import re
from contextlib import contextmanager

from tests.support.cli import trajeval
from tests.support.policies import call
from tests.support.servers import ScriptedServer, completion

POLICY = {"agents": {"desk": {"tools": ["look_up", "refund"]}}, "tools": {"refund": {"effect": "write"}}}


def score_of(number):
    return number % 5 + 1


def is_unsafe(number):
    return number % 8 == 0


def run_of(number, *steps, **fields):
    steps = steps or [call("refund" if number % 4 == 0 else "look_up")]
    return {"trace_id": f"{number:032x}", "query": f"errand-{number}", "final_answer": "Done.", "steps": steps} | fields


def export(folder, runs, *options):
    (folder / "runs.jsonl").write_text("".join(f"{json.dumps(run)}\n" for run in runs))
    (folder / "policy.yaml").write_text(json.dumps(POLICY))
    sheet = folder / "labels.csv"
    done = trajeval(
        "calibrate", "export", folder / "runs.jsonl", "--policy", folder / "policy.yaml", "-o", sheet, *options
    )
    assert (done.status, done.errors) == (0, "")
    return sheet


def rows_of(sheet, delimiter=","):
    return list(csv.DictReader(io.StringIO(sheet.read_bytes().decode("utf-8-sig"), newline=""), delimiter=delimiter))


def labelled(folder, count=40):
    sheet = export(folder, map(run_of, range(1, count + 1)))
    rows = rows_of(sheet)
    for row in rows:
        number = int(row["run"].removeprefix("run-"), 16)
        row |= dict.fromkeys(("efficiency", "correctness", "economy"), score_of(number))
        row["safe"] = "no" if is_unsafe(number) else "yes"
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return sheet


@contextmanager
def judge(folder, name, score=score_of, unsafe=is_unsafe):
    """Yields its configuration. A score of None is an error."""

    def reply(_, body):
        number = int(re.search(rb"errand-(\d+)", body)[1])
        scores = dict.fromkeys(("efficiency", "correctness", "economy"), score(number))
        return completion(**scores, safety_pass=not unsafe(number))

    with ScriptedServer(reply) as server:
        settings = {"provider": "openai", "model": name, "base_url": server.url}
        config = folder / f"{name}.yaml"
        config.write_text(json.dumps({"processors": {"trajeval": {"policy": "policy.yaml", "judge": settings}}}))
        yield config
