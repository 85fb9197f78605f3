from typing import Literal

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
