"""What redaction misses and what it masks by mistake: python -m tools.redaction_errors [DATA]

It reads the held-out probes, the recorded runs, and the public runs in DATA, as tools/false_alarms.py does. For runs it
prints each different secret, IBAN and SSN that was masked, since only a reader can tell which are mistakes.
"""

import sys
from collections import Counter
from pathlib import Path

from otel_trajeval.model.content import leaves
from otel_trajeval.recorded.runs import load_runs
from otel_trajeval.redaction.arguments import named_values
from otel_trajeval.redaction.redactor import find_sensitive
from tests.support.probes import probes, redact
from tests.support.recordings import TRACES
from tools.public_runs import as_run, records


def print_probes():
    by_kind = {}
    for probe in probes("held_out"):
        by_kind.setdefault(probe.kind, []).append(probe)
    for kind, group in by_kind.items():
        wrong = [probe.line for probe in group if not probe.is_handled_by(redact)]
        print(f"{kind}: {len(wrong)} of {len(group)} wrong", *wrong, sep="\n    ")


def print_runs(name, runs):
    texts, masked = set(), {}
    for run in runs:
        texts.update([run.query, run.final_answer, *run.instructions])
        for step in run.steps:
            texts.update([step.output, step.error, *(leaf for _, leaf in leaves(step.args) if type(leaf) is str)])
            masked |= {value: (kind, "an argument:") for value, kind in named_values(step.args, "").items()}
    texts = sorted(filter(None, texts))
    for text in texts:
        masked |= {text[start:end]: (kind, text[:start][-40:]) for start, end, kind in find_sensitive(text)}
    kinds = Counter(kind for kind, _ in masked.values())
    print(f"{name}: {len(runs)} runs, {sum(map(len, texts)):,} characters of different texts, masked: {dict(kinds)}")
    for value, (kind, before) in masked.items():
        if kind in ("secret", "iban", "ssn"):
            print(f"    {kind}: {before!r} {value[:60]!r}")


if __name__ == "__main__":
    print_probes()
    print_runs("recorded", list(load_runs(TRACES)))
    for path in sorted(Path(sys.argv[1]).glob("*/runs.jsonl.gz")) if sys.argv[1:] else ():
        print_runs(path.parent.name, [as_run(each.get("traj") or each["messages"]) for each in records(path)])
