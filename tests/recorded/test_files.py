"""Every format of FILE gives the same run, and a broken file is named."""

import gzip
import json

import pytest
import yaml

from tests.support.cli import trajeval
from tests.support.recordings import CONVERSATIONS, DESK_POLICY, TRACES
from tests.support.spans import EPOCH, agent, document, request, tool, trace_hex

SPANS = [agent(1, None, "desk"), tool(2, 1, "get_order", {"city": "Łódź"})]
WHOLE = json.dumps(document(*SPANS), ensure_ascii=False)
PARTS = [json.dumps(document(one)) for one in SPANS]
TYPED = {"steps": [{"kind": "tool_call", "actor": "desk", "name": "get_order", "args": {"city": "Łódź"}}]}


def jaeger():
    spans = [
        {
            "traceID": "1",
            "spanID": one["spanId"].lstrip("0"),
            "operationName": one["name"],
            "references": [{"refType": "CHILD_OF", "traceID": "1", "spanID": "1"}] * bool(one["parentSpanId"]),
            "startTime": EPOCH // 1000 + number,
            "duration": 100 - 2 * number,
            "tags": [
                {"key": a["key"], "type": "string", "value": a["value"]["stringValue"]} for a in one["attributes"]
            ],
            "processID": "p1",
        }
        for number, one in enumerate(SPANS)
    ]
    return json.dumps({"data": [{"traceID": "1", "spans": spans, "processes": {"p1": {"serviceName": "desk"}}}]})


FILES = {
    "one.json": WHOLE.encode(),
    "indented.json": json.dumps(document(*SPANS), indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
    "array.json": f"[{','.join(PARTS)}]".encode(),
    "lines.jsonl": "\n\n".join(PARTS).encode(),
    "lines.jsonl.gz": gzip.compress("\n".join(PARTS).encode(), mtime=0),
    "bare.pb": request(*SPANS),
    "framed.pb": b"".join(len(part).to_bytes(4) + part for part in map(request, SPANS)),
    "tempo.json": json.dumps({"batches": document(*SPANS)["resourceSpans"]}).encode(),
    "jaeger.json": jaeger().encode(),
    "typed.json": json.dumps(TYPED).encode(),
    "typed.yaml": yaml.dump(TYPED, allow_unicode=True).encode(),
    "typed-utf16.yaml": yaml.dump(TYPED, allow_unicode=True).encode("utf-16"),
}


def tool_calls(done):
    [run] = done.objects
    return [(step["actor"], step["name"], step["args"]) for step in run["steps"] if step["kind"] == "tool_call"]


@pytest.mark.parametrize("name", FILES)
def test_a_format_reads_from_a_file_a_folder_and_standard_input(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    (tmp_path / "policy.yaml").write_text("agents: {}")
    for place in (tmp_path / name, tmp_path, "-"):
        done = trajeval("show", place, "--format", "json", stdin=FILES[name])
        assert tool_calls(done) == [("desk", "get_order", {"city": "Łódź"})], place


def test_a_trace_may_be_spread_over_files_of_different_formats(tmp_path):
    (tmp_path / "child.pb").write_bytes(request(SPANS[1]))
    (tmp_path / "root.json").write_text(PARTS[0])
    [verdict] = trajeval("check", tmp_path, "--format", "json").objects
    assert (verdict["trace_id"], verdict["status"]) == (trace_hex(1), "pass")


def test_what_show_prints_gets_the_same_verdicts_when_it_is_read_back(tmp_path):
    policy = tmp_path / "policy.yaml"
    refund = {"effect": "write", "requires": ["get_order"], "approval": True}
    policy.write_text(json.dumps({**DESK_POLICY, "tools": {"issue_refund": refund}, "budgets": {"tokens": 1500}}))
    shown = trajeval("show", *TRACES, *CONVERSATIONS, "--format", "json").output
    direct = trajeval("check", *TRACES, *CONVERSATIONS, "--policy", policy, "--format", "json").objects
    assert len(direct) == 117
    assert trajeval("check", "-", "--policy", policy, "--format", "json", stdin=shown.encode()).objects == direct


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", f"{PARTS[0]}\n{PARTS[1][:50]}", "a.jsonl:2: not valid JSON"),
        ("a.jsonl", '{"steps": NaN}\n{"steps": []}', "a.jsonl:1: not valid JSON: Expecting value at column 11: JSON"),
        ("a.json", '{\n"steps": [\n1,]}', "a.json:3: not valid JSON"),
        ("a.json", WHOLE.replace(trace_hex(1), "zz!"), "a.json:1: "),
        ("a.json", '{"hello": 1}', "not a trace or a trajectory"),
        ("a.json", "[" * 100_000, "a.json"),
        ("a.yaml", "steps:\n  - {kind: tool_cal, actor: a, name: b}", "a.yaml:2: steps[0].kind: unknown value"),
        ("a.yaml", "steps:\n  - {kind: tool_call, actor: a}", "a.yaml:2: steps[0]: missing key 'name'"),
        ("a.yaml", "format: 2\nsteps: []", "a.yaml:1: format"),
        ("a.yaml", "query: caf\xe9\nsteps: []".encode("cp1252"), "a.yaml:1: not UTF-8"),
        ("a.pb", request(*SPANS)[:-9], "a.pb: not a valid OTLP protobuf"),
        ("a.pb", FILES["framed.pb"][:-9], "a.pb: message 2: the file ends"),
        ("a.json.gz", FILES["lines.jsonl.gz"][:-20], "a.json.gz: broken gzip"),
        ("a.json", "", "no run in"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_named_with_its_line_and_cause(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    done = trajeval("check", tmp_path / name, "--format", "json")
    assert (done.status, done.output) == (2, "")
    assert message in done.errors
    assert "internal error" not in done.errors


def test_every_missing_file_is_named():
    done = trajeval("show", "absent.json", "gone.pb")
    assert done.errors.splitlines() == [f"trajeval: {n}: No such file or directory" for n in ("absent.json", "gone.pb")]


@pytest.mark.parametrize("option", ["--policy", "--goldens"])
def test_an_empty_policy_or_golden_is_pointed_out(tmp_path, caplog, option):
    (tmp_path / "cut.yaml").touch()
    trajeval("check", TRACES[0], option, tmp_path / "cut.yaml")
    assert "cut.yaml is empty" in caplog.text


@pytest.mark.parametrize(
    ("content", "found"),
    [
        ({"data": [{"id": "small", "object": "model"}]}, "an object with the keys data"),
        ({"name": "ci", "steps": [{"run": "make"}] * 40}, "an object with the keys name, steps"),
        ([{"spans": [{"label": "PERSON"}]}] * 40, "an object with the keys spans"),
        ([{"name": "Ada", "role": "user"}], "an object with the keys name, role"),
        ({"test_cases": [{"input": "Late?"}]}, "test cases, which belong under --goldens"),
        ({"error": {"httpCode": 404, "message": "trace not found"}}, "an error reply"),
        ({"data": None, "errors": [{"code": 404, "msg": "trace not found"}]}, "trace not found"),
        (b"<!doctype html>\n<title>Sign in</title>", "HTML"),
        (b"PAR1\x15\x04", "a Parquet file"),
        (b'name,kind\nweigh,"a: b: c"\n', "text that begins 'name,kind'"),
        (b"404 page not found\n", "text that begins '404 page not found'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_no_known_format_gets_one_line_with_what_was_found_and_what_is_read(content, found):
    done = trajeval("check", "-", stdin=content if isinstance(content, bytes) else json.dumps(content).encode())
    [line] = done.errors.splitlines()
    assert (done.status, found in line, "reads OTLP, Tempo, Jaeger" in line) == (2, True, True)


def test_the_files_that_are_passed_over_in_a_folder_are_counted(tmp_path, caplog):
    contents = {"run.json": WHOLE, "notes.md": "", "mixed.jsonl": f'{PARTS[0]}\n{{"a": 1}}', "p.yaml": "a: 1", ".x": ""}
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    assert [verdict["status"] for verdict in trajeval("check", tmp_path, "--format", "json").objects] == ["pass"]
    assert f"in 3 files: {tmp_path}/mixed.jsonl, {tmp_path}/notes.md, {tmp_path}/p.yaml" in caplog.text
