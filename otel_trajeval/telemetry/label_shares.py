"""Gives each service a share of label values and of series, so that one sender's invented names cost only itself."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct, field

from otel_trajeval.policy.loading import PolicySet
from otel_trajeval.redaction.redactor import find_sensitive
from otel_trajeval.telemetry.logs import ThrottledLog
from otel_trajeval.telemetry.metric_names import Spec

throttled_log = ThrottledLog(__name__)

OTHER = "_other"
MAX_SERVICES = 200  # that the policy does not name, and as many that it names by a glob
MAX_VALUES = {"service.version": 100, "agent": 200, "tool": 500}  # of one service
MAX_SERVICE_SERIES = 2000  # in one metric
MAX_SERIES = 20_000  # of one metric
# A model can invent a tool's name, and put anything in it.
_NAME = re.compile(r"[\w.:/+ -]{0,80}")

Key = tuple[str, ...]  # a series' label values, of which the first is the service's name
_Naming = Literal["name", "glob", "none"]  # how the policy names a service


class _Share(Struct):
    naming: _Naming  # when it was first seen
    series: Counter[Spec] = field(default_factory=Counter)
    values: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # with the series of each


class LabelShares:
    """A value holds its place for as long as a series bears it. Any thread may call."""

    def __init__(self, policy: Callable[[], PolicySet] | None = None) -> None:
        """`policy` gives the one in force."""
        self._current_policy = policy
        self._policy: PolicySet | None = None
        self._named: dict[str, set[str]] = {}
        self._shares: dict[str, _Share] = {}  # the longest known first
        self._services = Counter[_Naming]()
        self._series = Counter[Spec]()
        self._lock = threading.Lock()

    def fit_values(self, spec: Spec, key: Key) -> Key:
        """With `_other` for each value that has no place."""
        with self._lock:
            self._follow_policy()
            service = key[0] if self._has_place(key[0]) else OTHER
            share, fitted = self._shares.get(service), [service, *key[1:]]
            for index, label, value in self._unnamed(spec, key):
                held = share.values[label] if share else ()
                if not _NAME.fullmatch(value):
                    _log_overflow(service, f"a value of `{label}` that does not look like a name")
                elif value not in held and label != "service.version" and find_sensitive(value):
                    _log_overflow(service, f"a value of `{label}` that holds a secret or personal data")
                elif value not in held and len(held) >= MAX_VALUES[label]:
                    _log_overflow(service, f"over {MAX_VALUES[label]} values of `{label}`")
                else:
                    continue
                fitted[index] = OTHER
            return tuple(fitted)

    def fit_series(self, spec: Spec, key: Key) -> Key:
        """For a new series. Without room, it keeps the service, the policy's names and the labels that alerts use."""
        with self._lock:
            fitted = list(key)
            if not self._has_room(spec, key[0]):
                for index, _, _ in self._unnamed(spec, key):
                    fitted[index] = OTHER
                    _log_overflow(key[0], "more series than there is room for")
            return tuple(fitted)

    def add(self, spec: Spec, key: Key) -> None:
        with self._lock:
            if key[0] not in self._shares:
                self._shares[key[0]] = _Share(naming := self._naming(key[0]))
                self._services[naming] += 1
            self._count(spec, key, 1)

    def remove(self, spec: Spec, key: Key) -> None:
        with self._lock:
            self._count(spec, key, -1)
            if not self._shares[key[0]].series.total():
                self._services[self._shares.pop(key[0]).naming] -= 1

    def _count(self, spec: Spec, key: Key, change: int) -> None:
        share = self._shares[key[0]]
        self._series[spec] += change
        share.series[spec] += change
        for _, label, value in _open_ended(spec, key):
            held = share.values[label]
            held[value] += change
            if not held[value]:
                del held[value]

    def _has_place(self, service: str) -> bool:
        if service in self._shares or (naming := self._naming(service)) == "name":
            return True
        if not _NAME.fullmatch(service):
            throttled_log.warning("a service.name does not look like a name, so metrics call it %s", OTHER)
        elif self._services[naming] >= MAX_SERVICES:
            throttled_log.warning(
                "over %d services send runs, so metrics call %r and other new ones %s; "
                "a service under `services` in the policy keeps its name",
                *(MAX_SERVICES, service, OTHER),
            )
        else:
            return True
        return False

    def _has_room(self, spec: Spec, service: str) -> bool:
        """The series of services that came later never count against it."""
        if (own := self._shares.get(service)) and own.series[spec] >= MAX_SERVICE_SERIES:
            return False
        if self._series[spec] < MAX_SERIES or (service != OTHER and self._naming(service) == "name"):
            return True
        earlier, is_named = 0, service != OTHER and self._naming(service) == "glob"
        for share in self._shares.values():
            earlier += 0 if is_named and share.naming == "none" else share.series[spec]
            if share is own:
                break
        return earlier < MAX_SERIES

    def _naming(self, service: str) -> _Naming:
        if service in ("", OTHER) or service in self._named.get("service.name", ()):
            return "name"
        return "glob" if self._policy and self._policy.overrides_for(service) else "none"

    def _unnamed(self, spec: Spec, key: Key) -> Iterator[tuple[int, str, str]]:
        return (each for each in _open_ended(spec, key) if each[2] not in self._named.get(each[1], ()))

    def _follow_policy(self) -> None:
        if self._current_policy and (policy := self._current_policy()) is not self._policy:
            self._policy, self._named = policy, _names_in(policy)


def _open_ended(spec: Spec, key: Key) -> Iterator[tuple[int, str, str]]:
    """The values that a sender chooses, each with its index and its label."""
    for index, (label, value) in enumerate(zip(spec.labels, key, strict=True)):
        if label in MAX_VALUES and value not in ("", OTHER):
            yield index, label, value


def _names_in(policy: PolicySet) -> dict[str, set[str]]:
    agents, tools = policy.agent_names, policy.tool_names
    for section in policy.sections.values():
        agents.update(section.budgets.agents)
        for rule in section.tools.values():
            required = (each if isinstance(each, str) else each.tool for each in rule.requires)
            tools.update(required, rule.followed_by, rule.formerly)
    return {"service.name": set(policy.file.services), "agent": agents, "tool": tools}


def _log_overflow(service: str, cause: str) -> None:
    throttled_log.warning("service %r has %s, so metrics say %s", service, cause, OTHER, about=cause)
