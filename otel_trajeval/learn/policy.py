"""Writes what good runs have in common as a commented policy."""

import glob
import json
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from otel_trajeval.checks.analysis.tool_names import kind_of
from otel_trajeval.documents import describe_os_error
from otel_trajeval.learn.general_tools import entry_lines
from otel_trajeval.learn.observations import Observations, ToolUse
from otel_trajeval.model import InputError

_HEADROOM = {"tokens": 2, "steps": 2, "duration": 5}
_FLOORS = {"tokens": 1000, "steps": 10, "duration": 60}


def propose(seen: Observations, min_runs: int) -> str:
    lines = [
        f"# Proposed by `trajeval learn` from {_runs(seen.runs)}. It allows what they did: read it first.",
        f"# A rule with fewer than {_runs(min_runs)} behind it is commented out.",
        *_agents(seen, min_runs),
        *_tools(seen, min_runs),
        *_budgets(seen, min_runs),
        *_checks(seen),
    ]
    return "\n".join(lines) + "\n"


def save(policy: str, path: Path, *, replace: bool) -> None:
    try:
        with path.open("w" if replace else "x", encoding="utf-8") as file:
            file.write(policy)
    except FileExistsError:
        raise InputError(f"{path} exists; add --force to replace it") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {describe_os_error(error)}") from None


def _runs(count: int) -> str:
    return f"{count} run{'s' * (count != 1)}"


def _text(value: str) -> str:
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", value) and value.lower() not in ("true", "false", "null"):
        return value
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in value) + '"'


def _name(name: str) -> str:
    """Names in a policy are globs."""
    return _text(glob.escape(name))


def _block(lines: Iterable[str], indent: str, *, active: bool) -> Iterator[str]:
    return (f"{indent}{'' if active else '# '}{line}" for line in lines)


def _agents(seen: Observations, min_runs: int) -> Iterator[str]:
    if seen.unnamed_actors:
        yield f"\n# In {_runs(seen.unnamed_actors)} the spans do not say which agent called a tool, so this is off."
    if seen.agents:
        yield ""
        # Lists of tools would make those runs inconclusive.
        yield from _block(_agent_lines(seen, min_runs), "", active=not seen.unnamed_actors)


def _agent_lines(seen: Observations, min_runs: int) -> Iterator[str]:
    yield "agents:"
    # An agent that nobody was seen to reach shows that the runs miss some handoffs.
    reached = {target for _, target in seen.handoffs} | {agent for agent, _ in seen.entries.most_common(1)}
    shows_every_route = reached >= seen.agents.keys()
    for agent, count in sorted(seen.agents.items()):
        yield f"  {_name(agent)}:  # {_runs(count)}"
        tools = [
            f"  - {_name(tool)}  # {_runs(n)}" for (actor, tool), n in sorted(seen.calls.items()) if actor == agent
        ]
        yield from _block(["tools:", *tools] if tools else ["tools: []"], "    ", active=True)
        targets = [
            f"  - {_name(to)}  # {_runs(n)}" for (actor, to), n in sorted(seen.handoffs.items()) if actor == agent
        ]
        if targets and not shows_every_route:
            yield "    # No run shows who delegates to some agents, so this list may be short."
        if targets or len(seen.agents) > 1:
            lines = ["delegates_to:", *targets] if targets else [f"delegates_to: []  # in none of {_runs(count)}"]
            yield from _block(lines, "    ", active=shows_every_route and count >= min_runs)


def _tools(seen: Observations, min_runs: int) -> Iterator[str]:
    if seen.tools:
        yield "\ntools:"
    for tool, use in sorted(seen.tools.items()):
        yield f"  {_name(tool)}:  # {_runs(use.runs)}"
        if use.general:
            key = use.general.argument or ""
            is_given = not use.has_hidden_args and key in (use.always_given or ()) and use.types[key] == {"string"}
            lines = entry_lines(tool, use.general, is_always_given=is_given, looped=use.longest_loop > 1)
            yield from _block(lines, "    ", active=True)
        else:
            yield from _by_name(tool, use, min_runs)
        if use.types:
            yield from _block(_schema(use), "    ", active=use.runs_with_args >= min_runs and not use.has_hidden_args)


def _by_name(tool: str, use: ToolUse, min_runs: int) -> Iterator[str]:
    writes = kind_of(tool) == "write"
    yield f"    effect: {'write' if writes else 'read'}  # guessed from its name"
    if writes and use.may_repeat:
        yield "    repeatable: true  # one run called it again with hidden arguments: record them, and remove this"
    elif (repeats := max(use.longest_loop, use.most_repeats if writes else 0)) > 1:
        yield f"    repeatable: true  # one run made the same call {repeats} times: was that right?"
    if writes and use.always_after:
        yield from _block(_requires(use), "    ", active=use.runs >= min_runs)


def _requires(use: ToolUse) -> Iterator[str]:
    yield f"requires:  # had succeeded before every call in {_runs(use.runs)}"
    before = use.always_after or set()
    for tool in sorted({tool for tool, _ in before}):
        same = sorted(key for other, key in before if other == tool and key)
        yield f"  - {{tool: {_name(tool)}, same: {_text(same[0])}}}" if same else f"  - {_name(tool)}"


def _schema(use: ToolUse) -> Iterator[str]:
    yield f"schema:  # {_runs(use.runs_with_args)}"
    yield "  type: object"
    yield f"  required: [{', '.join(map(_text, sorted(use.always_given or ())))}]"
    yield "  properties:"
    for key, types in sorted(use.types.items()):
        listed = min(types) if len(types) == 1 and "null" not in types else json.dumps(sorted(types))
        yield f"    {_text(key)}: {{}}" if types == {"null"} else f"    {_text(key)}: {{type: {listed}}}"


def _budgets(seen: Observations, min_runs: int) -> Iterator[str]:
    if seen.most:
        yield "\nbudgets:"
    for kind, most in seen.most.items():
        room = max(most * _HEADROOM[kind], _FLOORS[kind])
        unit = 10 ** (int(math.log10(room)) - 1)
        suffix = "s" if kind == "duration" else ""
        basis = f"the most in {_runs(seen.measured[kind])} was {most:g}{suffix}"
        line = f"{kind}: {math.ceil(room / unit) * unit}{suffix}  # {basis}"
        # A budget on something that some runs do not record would make those inconclusive.
        is_known = kind != "tokens" or not seen.unmeasured_tokens
        yield from _block([line], "  ", active=seen.measured[kind] >= min_runs and is_known)


def _checks(seen: Observations) -> Iterator[str]:
    if seen.most_retries:
        yield "\nchecks:"
        yield f"  retry_storm: {{max_retries: {seen.most_retries}}}  # one run retried this often: was that right?"
