"""Takes up a changed policy without a restart."""

import asyncio
import logging
from pathlib import Path

from otel_trajeval.checks.selection import load_checks
from otel_trajeval.config.loading import Config
from otel_trajeval.model import InputError
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


async def reload_policy(config: Config, metrics: Metrics) -> None:
    """Until cancelled. A broken policy leaves the one in force."""
    path, interval = config.processor.policy, config.processor.policy_reload_interval
    if path is None or not interval:
        await asyncio.Event().wait()
        return
    stale = False
    metrics.observe(names.POLICY_STALE, lambda: int(stale))
    previous, tried = _content(path), None
    while True:
        await asyncio.sleep(interval)
        # By content, as a ConfigMap swaps links; and only once it stands still, as half a policy can be a valid one.
        content = await asyncio.to_thread(_content, path)
        is_steady, previous = content == previous, content
        if not is_steady or content == tried:
            continue
        tried, old = content, config.evaluator.policy
        try:
            if not content.strip() and not old.is_empty:
                raise InputError(f"{path} is empty or unreadable; to have no policy, write {{}}")
            new = await asyncio.to_thread(load_checks, path)
        except InputError as error:
            stale = True
            metrics.count(names.POLICY_RELOADS, "rejected")
            log.error("policy %s stays in force, as the new one is broken: %s", old.version, "; ".join(error.problems))
            continue
        stale = False
        if new.policy.version != old.version:
            config.evaluator.use_checks(new)
            metrics.count(names.POLICY_RELOADS, "ok")
            log.info("policy %s replaces %s", new.policy.version, old.version)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
