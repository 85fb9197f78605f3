"""A gate result as JUnit XML: a case for each task and each threshold. It is red exactly when the gate is."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from otel_trajeval.evaluation.explanation import explain
from otel_trajeval.gate.result import Decision, GateResult, TaskRuns
from otel_trajeval.model.content import printable

_ELEMENTS = {"fail": "failure", "inconclusive": "error", "skipped": "skipped"}
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def as_junit(result: GateResult) -> bytes:
    root = Element("testsuites", name="trajeval")
    of_task: dict[str, list[Decision]] = {}
    for decision in result.reasons:
        if decision.kind != "threshold":
            of_task.setdefault(decision.subject, []).append(decision)
        for task_id in decision.tasks:
            of_task.setdefault(task_id, []).append(decision)

    suite = SubElement(root, "testsuite", name="tasks", timestamp=f"{result.created:%Y-%m-%dT%H:%M:%S}")
    tasks = {task.id: task for task in result.all_tasks}
    for name in {**tasks, **of_task}:
        task = tasks.get(name) or TaskRuns(id=name)
        seconds = sum(record.run.total_latency_ms or 0 for record in task.runs) / 1000
        case = _case(suite, ".".join(filter(None, ("tasks", task.slice))), name, of_task.get(name, []), seconds)
        if len(case) and (failed := next((record for record in task.runs if record.failed), None)):
            case[0].text = f"{case[0].text}\n\n{_lines(explain(failed).splitlines())}"
        if findings := [
            f"{record.run.trace_id} {finding.level} {finding.check}: {finding.message}"
            for record in task.runs
            for finding in record.verdict.findings
        ]:
            SubElement(case, "system-out").text = _lines(findings)

    suite = SubElement(root, "testsuite", name="thresholds", timestamp=f"{result.created:%Y-%m-%dT%H:%M:%S}")
    for decision in result.decisions:
        if decision.kind == "threshold":
            _case(suite, "thresholds", decision.subject, [decision], 0)
    if notes := [*(change.message for change in result.changes), *result.notices]:
        SubElement(suite, "system-out").text = _lines(notes)

    for element in (root, *root):
        for attribute, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    for element in root:
        element.set("skipped", str(len(element.findall(".//skipped"))))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _case(suite: Element, group: str, name: str, decisions: list[Decision], seconds: float) -> Element:
    case = SubElement(suite, "testcase", classname=_text(group), name=_text(name), time=f"{seconds:.3f}")
    if decisions and decisions[0].status in _ELEMENTS:
        lines = [line for one in decisions for line in (one.message, *(one.output or "").splitlines())]
        SubElement(case, _ELEMENTS[decisions[0].status], message=_text(decisions[0].message)).text = _lines(lines)
    return case


def _lines(lines: list[str]) -> str:
    return "\n".join(map(_text, lines))


def _text(text: str) -> str:
    # Jenkins and GitLab publish the file that `[[ATTACHMENT|path]]` names.
    return _NOT_XML.sub("\ufffd", printable(text)).replace("[[ATTACHMENT", "[ [ATTACHMENT")
