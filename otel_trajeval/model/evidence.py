from typing import Final, Literal

# How a call that the guard stopped is known: by its span, by its result, and as a step's `error`.
GUARD_ACTION: Final = "trajeval.guard.action"
GUARD_TOOL: Final = "trajeval.guard.tool"
STOPPED_OPENING: Final = "trajeval stopped this call, and it was not made."
STOPPED: Final = "stopped"

# Facts that no convention records. Each is the span attribute `trajeval.<fact>`, or one that a policy maps to it.
Fact = Literal[
    "task.id",
    "conversation.id",
    "tenant.id",
    "state",
    "approval.decision",
    "approval.id",
    "approval.time",
    "approval.tool",
    "approval.arguments",
    "authorisation",
    "idempotency_key",
    "receipt",
    "object.tenant",
]
