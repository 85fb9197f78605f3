"""Verdict spans in a real Phoenix. `make test-phoenix` installs one and runs this; no other run collects it."""

import http.client
import json
import os
from contextlib import closing

import pytest

from otel_trajeval.recorded.files import read_file
from otel_trajeval.recorded.runs import check_runs
from tests.services.programs import Program, free_port
from tests.support.policies import evaluator_for, failures
from tests.support.recordings import DESK_POLICY, recording
from tests.support.service import Service

RUN = recording("langgraph-openinference/unauthorised")


class Phoenix(Program):
    def __init__(self, folder):
        port = free_port()
        environment = {
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
            "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
            "PHOENIX_WORKING_DIR": str(folder),
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(port),
            "PHOENIX_GRPC_PORT": str(free_port()),
        }
        super().__init__(folder, port, [os.environ["TRAJEVAL_PHOENIX"], "serve"], environment)

    def spans(self):
        with closing(http.client.HTTPConnection(self.address, timeout=30)) as connection:
            connection.request("GET", "/v1/projects/default/spans?limit=1000")
            return json.loads(connection.getresponse().read())


@pytest.mark.timeout(300)
def test_phoenix_shows_the_verdict_under_the_root_and_its_export_reads_the_same(tmp_path):
    evaluator = evaluator_for(DESK_POLICY)
    [(run, verdict)] = check_runs([RUN], evaluator)
    exports = list(read_file(RUN))
    sent = sum(len(fragment.ids) for export in exports for fragment in export.batch.fragments)
    with Phoenix(tmp_path / "phoenix") as phoenix:
        exporters = {"otlphttp": {"endpoint": f"http://{phoenix.address}"}}
        with Service(tmp_path, verdict_spans=True, exporters=exporters, routes={"traces": ["otlphttp"]}) as service:
            service.grpc(b"".join(export.payload for export in exports))
            service.wait_for(lambda: len(phoenix.spans()["data"]) == sent + 1, "every span and the verdict")
        export = phoenix.spans()

    [added] = [span for span in export["data"] if span["span_kind"] == "EVALUATOR"]
    assert (added["name"], added["context"]["trace_id"], added["parent_id"]) == (
        "trajeval: fail",
        run.trace_id,
        run.span_id,
    )
    shown = json.loads(added["attributes"]["output.value"])
    assert [finding["message"] for finding in shown["findings"]] == [finding.message for finding in verdict.findings]

    (tmp_path / "export.json").write_text(json.dumps(export))
    [(again, its_verdict)] = check_runs([tmp_path / "export.json"], evaluator)
    assert (len(again.steps), failures(its_verdict)) == (len(run.steps), {"unauthorised_tool"})
    [page] = read_file(tmp_path / "export.json")
    assert page.batch.dropped == {"own_telemetry": 1}
