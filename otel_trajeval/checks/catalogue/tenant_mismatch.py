from collections.abc import Iterator

from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, on_call, quoted
from otel_trajeval.checks.run import Run
from otel_trajeval.policy.expressions import Undecided


@check("authority", "critical", needs=["tenant"], beforehand=True)
def tenant_mismatch(run: Run, settings: Settings) -> Iterator[Hit]:
    """A call touched an object that belongs to a different tenant from the run's.

    If the tool refused the call, the finding is a warning. The object's tenant comes from the tool's `tenant` in the
    policy, or from `trajeval.object.tenant` on its span.

    Cannot see: another tenant's data inside a result.
    """
    tenant = run.trajectory.tenant
    for call in run.judged:
        expression = call.rule.tenant
        touched = [call.step.tenant] if call.step.tenant else []
        if expression and not (expression.reads_content and run.policy.content == "off"):
            try:
                value = expression.value(run.view_for(expression), call.step, call.index)
                touched += [str(item) for item in (value if isinstance(value, list) else [value]) if item is not None]
            except Undecided as error:
                yield on_call(call, f", and the tenant that it touched is not known: {error}", unknown=True)
        if touched and tenant is None:
            yield on_call(call, ", and the run's own tenant was not recorded", unknown=True)
        elif other := next((name for name in touched if name != tenant), None):
            rest = f" on an object of tenant {quoted(other)}; the run's is {quoted(tenant or '')}"
            may_be_refusal = call.cause == "unrecognised" and not call.took_effect
            yield on_call(call, rest, unknown=may_be_refusal, at_most=None if call.may_have_taken_effect else "warn")
