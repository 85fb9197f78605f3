"""What the installed SDK's own exporters print."""

import io

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from otel_trajeval.model import InputError
from tests.support.spans import calls


def printed(noise="", **options):
    out = io.StringIO()
    provider = TracerProvider(resource=Resource({"service.name": "depot"}), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=out, **options)))
    start = provider.get_tracer("depot").start_as_current_span
    out.write(noise)
    with start("sorter", attributes={"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "sorter"}):
        weigh = {"gen_ai.tool.name": "weigh", "gen_ai.tool.call.arguments": '{"id": "NaN"}', "kg": float("nan")}
        with pytest.raises(OSError, match="jammed"), start('weigh "it"', attributes=weigh):
            raise OSError("scale jammed")
        out.write(noise)
    return out.getvalue()


@pytest.mark.parametrize("noise", ["", "Starting… ", '{"level": "info"}\n', '{\n    "body": "ours"\n}\n', "[1/3] {\n"])
@pytest.mark.parametrize("options", [{}, {"formatter": lambda span: span.to_json(None) + "\n"}], ids=["usual", "flat"])
def test_spans_are_found_among_whatever_else_was_printed(runs_in, noise, options):
    [run] = runs_in(printed(noise, **options))
    assert (run.service, run.structural_gaps, calls(run)) == ("depot", [], [("sorter", "weigh", {"id": "NaN"})])
    assert "OSError: scale jammed" in run.steps[-1].error


def test_a_span_that_breaks_off_is_an_error(runs_in):
    with pytest.raises(InputError, match=r"0.json:\d+: not valid JSON"):
        runs_in(printed()[:-60])


def test_a_log_record_gives_its_span_content(runs_in):
    ids = '"trace_id": "0x' + "7" * 32 + '", "span_id": "0x' + "1" * 16 + '"'
    span = f'{{"name": "chat", "context": {{{ids}}}, "kind": "SpanKind.CLIENT", "start_time": "2026-01-01T00:00:00Z",'
    span += '"end_time": "2026-01-01T00:00:01Z", "attributes": {"gen_ai.operation.name": "chat"}}'
    log = f'{{\n    "body": {{"content": "Late?"}}, "severity_number": 9, {ids}, "event_name": "gen_ai.user.message"}}'
    [run] = runs_in(f"{log}\n{span}")
    assert run.query == "Late?"
