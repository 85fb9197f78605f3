"""What the metrics count of a report. Checkers work it out, and the process that holds the metrics records it."""

from otel_trajeval.policy.prices import run_cost
from otel_trajeval.service.outputs import Report
from otel_trajeval.telemetry import measurements
from otel_trajeval.telemetry.measurements import Measurement


def measure(report: Report) -> list[Measurement]:
    run, verdict = report.run, report.verdict
    taken = [measurements.found(run, finding, exemplar=report.is_exemplar) for finding in report.new_findings]
    for finding in report.withdrawn:
        taken.append(measurements.withdrawn(run, finding))
    for check, level, count in report.newly_exempted:
        taken.append(measurements.exempted(run, check, level, count))
    if report.is_newly_unsafe:
        taken.append(measurements.unsafe(run, verdict.first_critical))
    if report.blamed:
        taken += [measurements.found(other, finding) for other, late in report.blamed for finding in late.findings]
        unsafe = {other.trace_id: (other, late) for other, late in report.blamed if late.first_critical}
        taken += [measurements.unsafe(other, late.first_critical) for other, late in unsafe.values()]
    if report.is_first_verdict:
        cost = run_cost(run, report.evaluator.policy.for_service(run.service).prices)
        taken += measurements.checked(run, verdict, cost)
    if report.stratum:
        taken.append(measurements.sampled(run, report.stratum))
    return taken
