"""Bounds a verdict, so that one run cannot flood the events, the metrics or a page."""

from collections import Counter

from otel_trajeval.model import Finding, Verdict

MAX_FINDINGS = 100
_ORDER = {"critical": 0, "fail": 1, "unknown": 2, "warn": 3}


def cap_findings(verdict: Verdict) -> None:
    """Keeps the first of each check at each level, and then the gravest. The last that is kept counts the rest."""
    findings = verdict.findings
    if len(verdict.structural_flags) > MAX_FINDINGS:
        firsts = {flag.partition(":")[0]: flag for flag in reversed(verdict.structural_flags)}
        verdict.structural_flags = list(dict.fromkeys([*verdict.structural_flags[:MAX_FINDINGS], *firsts.values()]))
    if len(findings) <= MAX_FINDINGS:
        return
    counts, ranks = Counter[tuple[str, str]](), []
    for index, finding in enumerate(findings):
        nth = counts[_kind(finding)]
        counts[_kind(finding)] += 1
        ranks.append((nth > 0, _ORDER[finding.level], nth, index))
    kept = [findings[index] for index in sorted(rank[-1] for rank in sorted(ranks)[: max(MAX_FINDINGS, len(counts))])]
    last = {_kind(finding): finding for finding in kept}
    for kind, omitted in (counts - Counter(map(_kind, kept))).items():
        last[kind].message += f"; {omitted:,} more findings of this check are left out"
    verdict.findings, verdict.omitted_findings = kept, len(findings) - len(kept)


def _kind(finding: Finding) -> tuple[str, str]:
    return finding.check, finding.level
