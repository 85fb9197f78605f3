import pytest
from msgspec.structs import replace
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from otel_trajeval.cli.options import service_settings
from otel_trajeval.history import content_of
from otel_trajeval.history.items import content_item
from otel_trajeval.model import Finding, InputError, Trajectory, Verdict
from otel_trajeval.recorded.recent import find_run, recent_runs
from tests.support.cli import trajeval
from tests.support.service import Rig, Service, write_config
from tests.support.spans import agent, request, tool, trace_hex


def settings_in(folder):
    return service_settings(folder / "config.yaml")


def numbers(settings, **options):
    return [int(run.trace_id, 16) for run, _ in recent_runs(settings, **options)]


def calling(trace, actor, times=1):
    calls = [tool(2 + n, 1, "get_order", {"email": "ann@example.com"}, trace=trace) for n in range(times)]
    return request(agent(1, None, actor, trace=trace), *calls)


@pytest.mark.slow
def test_every_exemplar_names_a_run_that_show_prints_redacted_while_the_service_runs(tmp_path):
    with Service(tmp_path) as service:
        warned = b"".join(calling(trace, "orders_agent", times=2) for trace in range(3, 30))
        service.grpc(calling(1, "faq_agent") + calling(2, "orders_agent") + warned)
        service.wait_for(lambda: len(service.events("trajectory.checks")) == 29, "the verdicts")
        families = text_string_to_metric_families(service.scrape("application/openmetrics-text"))
        named = {s.exemplar.labels["trace_id"] for family in families for s in family.samples if s.exemplar}
        shown = {trace: trajeval("show", "--config", tmp_path / "config.yaml", "--trace", trace) for trace in named}
        assert service.total("trajectory_findings_total", check="redundant_call") == 27

    assert [done.status for done in shown.values()] == [0, 0]
    assert len(numbers(settings_in(tmp_path))) == 2
    assert "unauthorised_tool" in shown[trace_hex(1)].output
    assert "<email:" in shown[trace_hex(1)].output
    assert "ann@example.com" not in repr(list(recent_runs(settings_in(tmp_path))))
    absent = trajeval("show", "--config", tmp_path / "config.yaml", "--trace", trace_hex(2))
    assert absent.status == 2 and "neither flagged nor sampled" in absent.errors


@pytest.mark.slow
def test_a_judged_run_keeps_its_scores_when_a_late_span_convicts_it(tmp_path):
    with Service(tmp_path, sampling={"percentage": 100}) as service:
        service.grpc(calling(1, "orders_agent"))
        service.wait_for(lambda: service.events("trajectory"), "the scores")
        assert find_run(settings_in(tmp_path), "1")[1].status == "pass"
        service.grpc(request(tool(9, 1, "search_docs", {})))
        service.wait_for(lambda: service.events("unauthorised_tool"), "the finding")
    run, verdict = find_run(settings_in(tmp_path), "1")
    assert (run.steps[-1].name, verdict.status, verdict.safety_pass, verdict.economy) == (
        "search_docs",
        "fail",
        False,
        5,
    )


@pytest.mark.parametrize("is_written", [False, True])
def test_what_workers_judged_is_merged_in_newest_first(tmp_path, is_written):
    def keep(number, source, sampled=False, **verdict):
        run = Trajectory(trace_id=trace_hex(number), steps=[])
        verdict = Verdict(trace_id=run.trace_id, **{"status": "pass", "safety_pass": True, **verdict})
        content = content_of(run, verdict, sampled=sampled, source=source)
        rig.state.commit([content_item(content, settings.recent)])
        return verdict

    rig = Rig(tmp_path)
    settings, finding = rig.config.processor, Finding(check="redundant_call", level="warn", message="twice")
    checked = keep(1, "checks", True, findings=[finding])
    keep(2, "checks")
    keep(1, "judge", True, economy=2, status="fail", safety_pass=False)
    if is_written:
        rig.write_history()
    keep(1, "judge", True, judge_error="timeout")
    keep(3, "judge", economy=4)
    assert numbers(settings) == [3, 2, 1]
    assert numbers(settings, only_sampled=True) == [1]
    assert find_run(settings, "1")[1] == replace(checked, economy=2, status="fail", safety_pass=False)


@pytest.mark.parametrize(
    ("recent", "reason"),
    [
        ({"enabled": False}, "recent.enabled is false"),
        ({"max_size": 100}, "too large"),
        ({"max_age": "1us"}, "max_age"),
    ],
)
def test_a_failed_run_without_its_content_says_why(tmp_path, recent, reason):
    rig = Rig(tmp_path, recent=recent)
    rig.send(calling(1, "faq_agent"))
    rig.wait(10)
    rig.write_history()
    with pytest.raises(InputError, match=rf"\(fail, .*{reason}"):
        find_run(rig.config.processor, "1")
    assert rig.total("trajeval.recent.dropped", reason="too_large") == (reason == "too large")


def test_a_missing_folder_and_a_damaged_file_are_named(tmp_path, caplog):
    settings = service_settings(write_config(tmp_path))
    with pytest.raises(InputError, match="no service has run"):
        find_run(settings, "1")
    settings.storage.mkdir()
    with pytest.raises(InputError, match=r"no run with trace id 0+1 is in"):
        find_run(settings, "1")
    (settings.storage / "recent.db").write_text("not a database" * 100)
    assert not numbers(settings) and "recent.db is damaged" in caplog.text


@pytest.mark.parametrize("arguments", [(), ("--trace", "1"), ("--config", "c.yaml"), ("f.json", "--trace", "1")])
def test_show_says_which_arguments_go_together(arguments):
    done = trajeval("show", *arguments)
    assert done.status == 2 and "--config with --trace" in done.errors
