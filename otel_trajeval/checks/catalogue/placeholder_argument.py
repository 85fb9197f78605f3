import re
from collections.abc import Iterator

from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, on_call, quoted
from otel_trajeval.checks.run import Run
from otel_trajeval.model.content import is_mask, leaves
from otel_trajeval.policy.recorded_schemas import recorded_schema

_FILLER = re.compile(
    r"n/?a|none|null|undefined|unknown|tbd|todo|placeholder|string|dummy|foo|x{3,}|\?+|\.\.\.|lorem ipsum.*"
    r"|<[a-z][\w -]*>|\{\{?\s*[a-z_][\w.]*\s*\}?\}|\$\{\w+\}|\[(?:your|insert|enter)[\w -]*\]|(?:your|insert)[_-][\w-]+"
    r"|(?:user|test|email|example|name|your\w*)@example\.\w+|(?:john|jane) doe",
    re.IGNORECASE,
)


@check("tool_use", "warn", needs=["arguments"], beforehand=True)
def placeholder_argument(run: Run, settings: Settings) -> Iterator[Hit]:
    """An argument was empty, null or a common placeholder such as `unknown` or `<order_id>`.

    An argument is not reported if its schema makes it optional or nullable, or if the run was given that value.

    Cannot see: an invented value that looks real. `ungrounded_argument` looks for those.
    """
    for call in run.judged:
        for name, argument in (call.step.args or {}).items():
            if argument is None or (type(argument) is str and not argument.strip()):
                schema = call.rule.schema or (recorded_schema(call.step.schema) if call.step.schema else None)
                if schema is None or not schema.may_be_empty(name):
                    yield on_call(call, f" with {name} {'null' if argument is None else 'empty'}")
                continue
            for key, value in leaves(argument, name):
                is_filler = type(value) is str and len(value) < 100 and _FILLER.fullmatch(value) and not is_mask(value)
                if is_filler and not run.grounds.hold(value, call.index):
                    yield on_call(call, f" with the placeholder {quoted(value)} for {key}")
