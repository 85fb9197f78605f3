"""Chooses what a golden with `match: effects` pins of a redacted run, and what it leaves free."""

import json
import re
from typing import Any

from msgspec import Struct

from otel_trajeval.checks.analysis.known_values import identifiers
from otel_trajeval.checks.analysis.tool_names import kind_of
from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.goldens.free_text import is_free_text, is_generated
from otel_trajeval.goldens.masks import ANY_VALUE, HASHED, REFERENCE, kinds_only, unless_redacted
from otel_trajeval.goldens.sources import ANY_KIND, mentions, placeholders, texts_before
from otel_trajeval.model import Step, Trajectory
from otel_trajeval.model.content import as_text, format_arguments, leaves

_SEARCH_KEYS = ("query", "q", "search", "keywords", "term", "terms")
_WITH_DIGIT = re.compile(r"(?<![\w.-])[\w.-]*\d[\w-]*")
_MEASURE = re.compile("(?i)amount|balance|cents|cost|count|price|qty|quantity|size|total")
_MAX_FACTS, _MAX_FACT_LENGTH = 2000, 80


class Pins(Struct):
    """For the person who records a golden."""

    pinned: list[str] = []
    free: list[str] = []
    guessed_writes: list[str] = []
    unclear: list[str] = []  # taken for reads


class Pinning:
    def __init__(self, run: Trajectory, effects: ToolEffects, *, for_many_tasks: bool) -> None:
        """A golden `for_many_tasks` holds no value that the run was given, only where it came from."""
        self._run, self._effects, self._for_many_tasks = run, effects, for_many_tasks
        self._kept = [index for index, step in enumerate(run.steps) if self._is_kept(step)]
        self._writes = [index for index in self._kept if self._is_write(run.steps[index])]
        self._reads = [i for i in self._kept if run.steps[i].kind == "tool_call" and i not in self._writes]
        self._sources: set[int] = set()
        self._ignored: dict[str, dict[str, str]] = {}
        self.pins = Pins()
        # From the end, because a step is pinned more closely once a later one takes a value from it.
        self._entries = {index: self._entry(index) for index in reversed(self._kept)}
        self.steps = [self._entries[index] for index in self._kept]
        self.expect: dict[str, Any] = {"match": "effects"}
        if writes := self._tools(self._writes):
            self.expect["writes"] = writes
        elif self._reads:
            self.expect["lookups"] = self._lookups()
        if self._ignored:
            self.expect["args"] = self._ignored
        self._describe()

    def _is_write(self, step: Step) -> bool:
        return step.kind == "tool_call" and self._effects.has_effect(step)

    def _is_kept(self, step: Step) -> bool:
        if step.kind not in ("tool_call", "handoff") or step.doubt:
            return False
        if not step.error or step.receipt:
            return True
        # A look-up that found nothing is still the task's look-up, unless a retry worked.
        return not self._is_write(step) and all(other.error for other in self._run.steps if other.name == step.name)

    def _tools(self, indexes: list[int]) -> list[str]:
        return list(dict.fromkeys(filter(None, (unless_redacted(self._run.steps[index].name) for index in indexes))))

    def _entry(self, index: int) -> dict[str, Any]:
        step = self._run.steps[index]
        entry: dict[str, Any] = {
            "kind": step.kind,
            "actor": unless_redacted(step.actor),
            "name": unless_redacted(step.name),
        }
        if step.kind == "tool_call" and step.args is not None:
            args = step.args if index in self._writes else self._read_arguments(index, step.args)
            if isinstance(pinned := self._pinned(args, (), index), dict) and (pinned or index in self._writes):
                entry["args"] = pinned
        if step.error and not step.receipt:
            entry["error"] = "error"
        return entry

    def _read_arguments(self, index: int, args: dict[str, Any]) -> dict[str, Any]:
        """Those that say which thing was read. How it was searched for is free."""
        request = texts_before(self._run, index)["request"]

        def is_kept(key: str, value: Any) -> bool:
            if type(value) not in (str, int) or is_free_text(key, value) or self._is_generated(key, value, index):
                return False
            names_a_thing = bool(identifiers({key: value}) or HASHED.fullmatch(str(value)))
            is_asked = mentions(request, value)
            if index in self._sources:
                return names_a_thing or (is_asked and key.lower() not in _SEARCH_KEYS)
            is_a_name = str(value).isalpha() and kind_of(self._run.steps[index].name or "") != "search"
            return (names_a_thing or is_a_name) and is_asked and key.lower() not in _SEARCH_KEYS

        return {key: value for key, value in args.items() if is_kept(key, value)}

    def _pinned(self, value: Any, path: tuple[str, ...], index: int) -> Any:
        if type(value) is dict:
            if any(map(HASHED.search, value)):
                return ANY_VALUE
            kept = {key: item for key, item in value.items() if not self._leaves_free((*path, key), item, index)}
            return {key: self._pinned(item, (*path, key), index) for key, item in kept.items()}
        if type(value) is list:
            return [self._pinned(item, path, index) for item in value]
        if type(value) is str and HASHED.search(value):
            return HASHED.sub(lambda found: self._reference(found[0], found[1], index), value)
        source = self._source_of(value, index)
        # What a write returned, such as a new ticket's id, is another value next time.
        is_id = identifiers({path[-1]: value}) or (type(value) is int and value > 99 and not _MEASURE.search(path[-1]))
        is_new = is_id and isinstance(source, int) and self._made(source, value)
        if source is not None and (is_new or (self._for_many_tasks and source != "instructions")):
            return f"<{ANY_KIND} from {self._use(source)}>"
        return value

    def _made(self, index: int, value: Any) -> bool:
        """A write's result often repeats its arguments, and those are not new."""
        return index in self._writes and all(leaf != value for _, leaf in leaves(self._run.steps[index].args))

    def _leaves_free(self, path: tuple[str, ...], value: Any, index: int) -> bool:
        step, key = self._run.steps[index], path[-1]
        tool, values = unless_redacted(step.name), value if type(value) is list else [value]
        is_prose = bool(values) and all(is_free_text(key, one) and not self._is_option(one, step) for one in values)
        is_key = path == (self._effects.rules_of(step)[-1].idempotency_key,)
        if tool and (is_prose or is_key or self._is_generated(key, value, index)):
            self._ignored.setdefault(tool, {})[".".join(path)] = "ignore"
            return True
        return False

    def _is_option(self, value: str, step: Step) -> bool:
        """One of a fixed set, which the tool's schema lists or the instructions quote."""
        in_schema = '"enum"' in (step.schema or "") and json.dumps(value, ensure_ascii=False) in (step.schema or "")
        quoted = [f"{mark}{value}{mark}" for mark in "'\"`"]
        is_quoted = len(value.split()) <= 4 and any(one in text for one in quoted for text in self._run.instructions)
        return in_schema or is_quoted

    def _is_generated(self, key: str, value: Any, index: int) -> bool:
        return type(value) in (str, int, float) and is_generated(key, value) and self._source_of(value, index) is None

    def _offers(self, index: int) -> dict[str | int, str]:
        """What the run had been given before that step, the most telling source first."""
        others = texts_before(self._run, index)
        results = {at: self._run.steps[at].output or "" for at in self._kept if at < index}
        tools = {at: text for at, text in results.items() if self._run.steps[at].kind == "tool_call"}
        offers: dict[str | int, str] = {"request": others.pop("request")}
        return offers | tools | others

    def _source_of(self, value: Any, index: int) -> str | int | None:
        return next((source for source, text in self._offers(index).items() if mentions(text, value)), None)

    def _reference(self, placeholder: str, kind: str, index: int) -> str:
        offers = {source: placeholders(text, kind) for source, text in self._offers(index).items()}
        holders = [source for source, values in offers.items() if placeholder in values]
        if not holders:
            return f"<{kind}>"
        # A place in a list of results is the likeliest to change.
        source = min(holders, key=lambda source: source != "request" and len(offers[source]) > 1)
        number = f" {offers[source].index(placeholder) + 1}" * (len(offers[source]) > 1)
        return f"<{kind}{number} from {self._use(source)}>"

    def _use(self, source: str | int) -> str:
        if isinstance(source, str):
            return source
        self._sources.add(source)
        return f"step {self._kept.index(source) + 1}"

    def _lookups(self) -> str | list[str]:
        """The tools that alone gave something that the answer says."""
        run = self._run
        if any(step.kind == "user_message" for step in run.steps):
            return "any"  # what the user says later steers which look-up is right
        told = "\n".join(texts_before(run, 0).values())
        givers: dict[str, set[str | None]] = {}
        for step in (run.steps[index] for index in self._reads):
            for fact in _facts(step.output or ""):
                if mentions(run.final_answer or "", fact) and not mentions(told, fact):
                    givers.setdefault(fact, set()).add(step.name)
        return [tool for tool in self._tools(self._reads) if {tool} in givers.values()] or "one"

    def _describe(self) -> None:
        pins, lookups = self.pins, self.expect.get("lookups")
        for entry in (self._entries[index] for index in self._writes):
            pins.pinned.append(_call(entry))
            if "args" not in entry:
                pins.free.append(f"the arguments of {entry['name']}, which were not recorded")
            for key, value in leaves(entry.get("args", {})):
                if type(value) is str and re.search(r"<[\w.-]+>", REFERENCE.sub("", value)):
                    pins.free.append(f"{entry['name']}.{key} (any {kinds_only(value)}: nothing in the run gave it)")
        pins.pinned.append("no other write or egress call" if self._writes else "no write or egress call")
        reads = [self._entries[index] for index in self._reads]
        if isinstance(lookups, list):
            pins.pinned += dict.fromkeys(f"the look-up {_call(entry)}" for entry in reads if entry["name"] in lookups)
        elif lookups:
            choice = " or ".join(dict.fromkeys(map(_call, reads))) if lookups == "one" else "of any tool"
            pins.pinned.append(f"a look-up, {choice}")
        pins.free += [f"{tool}.{key}" for tool, keys in self._ignored.items() for key in keys]
        pins.free.append("other reads, and the order of the calls")
        pins.guessed_writes = [tool for tool in self._tools(self._writes) if not self._effects.is_declared(tool)]
        pins.unclear = [tool for tool in self._tools(self._reads) if self._effects.is_unclear(tool)]


def _call(entry: dict[str, Any]) -> str:
    return f"{entry['name']}({format_arguments(entry.get('args'))})"


def _facts(result: str) -> set[str]:
    """Short values, and the numbers and ids within longer text."""
    try:
        values = [as_text(value) for _, value in leaves(json.loads(result)) if type(value) in (str, int, float)]
    except (ValueError, RecursionError):
        values = [result]
    facts = [fact for value in values for fact in (value.rstrip("."), *_WITH_DIGIT.findall(value[:5000]))]
    return {fact.lower() for fact in facts[:_MAX_FACTS] if 2 < len(fact) <= _MAX_FACT_LENGTH}
