"""Prints what a checkout offers to its users, one name a line: python surface.py CHECKOUT

The checkout must come first on PYTHONPATH. Settings, metrics and policy keys are read from its generated pages, which
tests/test_docs.py holds to the code. A line with ` requires ` is something that the user must give.
"""

import inspect
import json
import re
import sys
import tempfile
from datetime import date
from importlib import import_module
from pathlib import Path
from unittest import mock

import click

import otel_trajeval
from otel_trajeval import checks, cli

# So that every kind of object under `run.policy` and `call.rule` is there to be looked at.
POLICY = {
    "agents": {"desk": {"tools": ["refund"]}},
    "tools": {
        "refund": {
            "effect": "write",
            "requires": [{"tool": "look_up"}],
            "tenant": "step.args.tenant",
            "approval": {"when": "true"},
            "schema": {"type": "object"},
        }
    },
    "budgets": {"agents": {"desk": {"steps": 9}}},
    "prices": {"small": {"input": 1, "output": 1}},
    "rules": [{"name": "never", "deny": "false"}],
    "exemptions": [{"check": "retry_storm", "until": "2999-01-01"}],
}
RUN = {"conversation_id": "one", "steps": [{"kind": "tool_call", "actor": "desk", "name": "refund"}]}
LISTED_ELSEWHERE = {"trajectory", "step", "calls", "run", "verdict"}
NOT_FOR_CHECKS = {"parse", "close"}  # they load a policy, and end a ledger's life

seen_by_a_check = []


@checks.check("state", "warn")
def probe(run: checks.Run, settings: checks.Settings):
    for name, value in {"run": run, "call": run.calls[0], "settings": settings}.items():
        seen_by_a_check.extend(attributes(f"check's {name}", value))
    seen_by_a_check.extend(f"check's run.view[{key!r}]" for key in run.view)
    return []


def parameters(name, function):
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name}({each.name} at {place})"
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            yield f"{name}({each.name}=)"
        if each.kind == each.VAR_POSITIONAL:
            yield f"{name}(* at {place})"
        elif each.default is each.empty and each.kind != each.VAR_KEYWORD:
            yield f"{name} requires {each.name}"


def attributes(name, value):
    yield from [name] * (not name.endswith("[]"))
    if inspect.isroutine(value):
        yield from parameters(name, value)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from attributes(f"{name}[]", item)
    elif type(value).__module__.startswith("otel_trajeval") and not isinstance(value, str | float | int | date):
        for key in dir(value):
            if key in LISTED_ELSEWHERE:
                yield f"{name}.{key}"
            elif not key.startswith("_") and key not in NOT_FOR_CHECKS:
                yield from attributes(f"{name}.{key}", getattr(value, key))


def python_names():
    for module in (otel_trajeval, checks):
        for name in module.__all__:
            value, full_name = getattr(module, name), f"{module.__name__}.{name}"
            # Users are handed these, and never make one.
            yield from [full_name] if name in ("Run", "Call", "Result") else parameters(full_name, value)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "probe-1.dist-info").mkdir()
        files = {
            "probe-1.dist-info/METADATA": "Name: probe\nVersion: 1\n",
            "probe-1.dist-info/entry_points.txt": "[otel_trajeval.checks]\nprobe = __main__:probe\n",
            "policy.yaml": json.dumps(POLICY),
            "run.json": json.dumps(RUN),
        }
        for path, text in files.items():
            (folder / path).write_text(text)
        sys.path.append(name)
        [result] = otel_trajeval.evaluate(folder / "run.json", policy=folder / "policy.yaml")
    yield from seen_by_a_check
    yield from attributes("Result", result)
    yield from attributes("Trajectory", result.run)
    yield from attributes("Verdict", result.verdict)
    yield from attributes("Hit", checks.Hit("message"))
    yield from (f"a declared check.{key}" for key in dir(probe) if not key.startswith("_"))
    yield from (f"InputError.{key}" for key in vars(otel_trajeval.InputError("problem")))


def pytest_names():
    plugin, given = import_module("otel_trajeval.pytest_plugin"), mock.Mock()
    plugin.pytest_addoption(given)
    plugin.pytest_configure(given)
    yield from (f"pytest setting {call.args[0]}" for call in given.addini.call_args_list)
    for call in given.addinivalue_line.call_args_list:
        marker, arguments = re.match(r"(\w+)\((.*?)\)", call.args[1]).groups()
        yield from (f"pytest marker {marker}({argument}=)" for argument in arguments.split(", "))
    yield from ["pytest fixture trajectory"] * hasattr(plugin, "trajectory")
    yield from attributes("pytest fixture trajectory", plugin.Capture.__new__(plugin.Capture))


def commands(name, command):
    yield name
    for place, argument in enumerate(each for each in command.params if isinstance(each, click.Argument)):
        yield f"{name} argument {place}"
        yield from [f"{name} argument {place} repeats"] * (argument.nargs == -1)
        yield from [f"{name} requires argument {place}"] * argument.required
    for option in (each for each in command.params if isinstance(each, click.Option)):
        for spelling in (*option.opts, *option.secondary_opts):
            yield f"{name} {spelling}" + " VALUE" * (not option.is_flag)
            yield from (f"{name} {spelling} {choice}" for choice in getattr(option.type, "choices", ()))
        yield from [f"{name} requires {max(option.opts, key=len)}"] * option.required
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            yield from commands(f"{name} {child}", command.get_command(context, child))


def rows(page):
    """Each row of its tables that starts with a name, after the heading that it stands under."""
    heading = ""
    for line in page.read_text().splitlines():
        if line.startswith("## "):
            heading = line[3:].replace("`", "")
        elif line.startswith("| `"):
            yield heading, *(cell.strip() for cell in line.strip("|").split("|"))


def settings(checkout):
    for heading, key, default, meaning, *_ in rows(checkout / "docs/settings.md"):
        name = f"setting of {heading}: {key.strip('`')}"
        yield name
        yield from [f"{name} requires a value"] * (default == "required")
        if choices := re.match(r"One of (.*?`)\. ", meaning):
            yield from (f"{name} = {choice}" for choice in re.findall("`(.*?)`", choices[1]))


def metrics(checkout):
    for _, name, kind, labels, *_ in rows(checkout / "docs/metrics.md"):
        name = f"metric {name.strip('`')} ({kind})"
        yield name
        yield from (f"{name} label {label}" for label in re.findall("`(.*?)`", labels))


def policy_keys(name, schema, definitions):
    schema = {} if schema is True else schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    yield name
    yield from (f"{name} = {choice}" for choice in schema.get("enum", ()) if isinstance(choice, str))
    yield from (f"{name} requires {key}" for key in schema.get("required", ()))
    parts = [(f"{name}.{key}", part) for key, part in schema.get("properties", {}).items()]
    parts += [(name, part) for part in schema.get("anyOf", ())]
    inner = {"additionalProperties": ".*", "items": "[]", "propertyNames": " key"}
    parts += [(name + suffix, schema[key]) for key, suffix in inner.items() if isinstance(schema.get(key), dict)]
    for part_name, part in parts:
        # Every check takes the same levels, and a service's override the same checks.
        if part_name.startswith("policy.services.*.checks."):
            continue
        for line in policy_keys(part_name, part, definitions):
            if not re.fullmatch(r"policy\.checks\.\w+(\.level)? = \w+", line):
                yield line


def surface(checkout):
    schema = json.loads((checkout / "config/policy.schema.json").read_text())
    return {
        *commands("trajeval", cli.app),
        *settings(checkout),
        *metrics(checkout),
        *policy_keys("policy", schema, schema["$defs"]),
        *python_names(),
        *pytest_names(),
    }


if __name__ == "__main__":
    print(*sorted(surface(Path(sys.argv[1]))), sep="\n")
