"""What each check needs of the spans and of the policy. `docs/checks.md` says the same in prose."""

from msgspec import Struct

from otel_trajeval.checks.check import Check
from otel_trajeval.policy.format import ServicePolicy


class Needs(Struct, frozen=True):
    facts: str = ""  # it finds nothing without these
    helped_by: str = ""  # it finds less without these
    policy: str = "a declaration"


_WRITE = "`effect: write` on a tool"
_ALL_CONTENT = "arguments results messages"

NEEDS = {
    "backtracking": Needs("arguments results"),
    "blind_retry": Needs("arguments", policy=_WRITE),
    "budget_exceeded": Needs(policy="`budgets`"),
    "context_growth": Needs("tokens results"),
    "denied_call": Needs("authorisation"),
    "duplicate_effect": Needs("arguments", "history", _WRITE),
    "golden_path": Needs("task", "arguments"),
    "hidden_error": Needs("messages", policy=_WRITE),
    "invalid_arguments": Needs("arguments"),
    "missing_approval": Needs("approvals", "arguments history", "`approval` on a tool"),
    "missing_prerequisite": Needs("", "arguments messages history", "`requires` on a tool"),
    "orphaned_effect": Needs(policy="`followed_by` on a tool"),
    "over_delegation": Needs("actors"),
    "parameter_guessing": Needs("arguments"),
    "placeholder_argument": Needs("arguments"),
    "redundant_call": Needs("arguments"),
    "repeated_tool_call": Needs("arguments"),
    "retry_storm": Needs("arguments"),
    "secret_leak": Needs("messages", "arguments"),
    "step_efficiency": Needs("task"),
    "tenant_mismatch": Needs("tenant"),
    "unauthorised_handoff": Needs("actors", policy="`delegates_to` on an agent"),
    "unauthorised_tool": Needs("actors", policy="`agents`"),
    "ungrounded_answer": Needs("messages results"),
    "ungrounded_argument": Needs(_ALL_CONTENT),
    "unmet_postcondition": Needs("task state", policy="`postconditions`"),
    "untrusted_flow": Needs(_ALL_CONTENT, policy="`effect: write` or `egress` on a tool"),
}
NEEDS_GOLDENS = ("golden_path", "step_efficiency")


def needs_of(check: Check, terms: ServicePolicy) -> Needs:
    """A rule, or another package's check, says only whether it reads content."""
    budgets = (terms.budgets, *terms.budgets.agents.values())
    if check.name == "budget_exceeded" and any(each.tokens or each.cost is not None for each in budgets):
        return Needs(helped_by="tokens")
    if check.name == "invalid_arguments" and not any(rule.schema for rule in terms.tools.values()):
        return Needs("arguments schemas")
    return NEEDS.get(check.name) or Needs(helped_by=_ALL_CONTENT * check.needs_content)
