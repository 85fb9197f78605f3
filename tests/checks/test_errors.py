"""What an error says about trying again, and about whether a write went through."""

import pytest

from otel_trajeval.checks.errors import failure_of
from otel_trajeval.policy.format import Errors
from tests.support.policies import call, levels, typed, verdict_of

TURNED_AWAY, UNANSWERED = ("transient", False), ("transient", True)
REFUSED, UNRECOGNISED = ("permanent", False), ("unrecognised", True)
WRITES = {"tools": {"pay": {"effect": "write"}}}


def failure(error, **fields):
    return failure_of(typed(call("pay", error=error, **fields)).steps[0], Errors())


def pay(**fields):
    return call("pay", {"invoice": "A-17"}, **fields)


def found(policy, *steps, **fields):
    return levels(verdict_of(policy, typed(*steps, **fields)))


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("RemoteDisconnected: Remote end closed connection without response", UNANSWERED),
        ("ConnectionError: ('Connection aborted.', ConnectionResetError(104, 'Connection reset by peer'))", UNANSWERED),
        ("ConnectionError: Failed to establish a new connection: [Errno 111] Connection refused", TURNED_AWAY),
        ("ConnectTimeout: Connection to pay.example timed out. (connect timeout=1)", TURNED_AWAY),
        ("java.net.SocketTimeoutException: Read timed out", UNANSWERED),
        ("ReadTimeout: the service is unavailable", UNANSWERED),
        ("NotFoundError: no setting is called timeout", REFUSED),
        ("HTTPError: 409 Client Error: Conflict for url: https://pay.example/rate-limits", REFUSED),
        ("HTTPStatusError: Server error '502 Bad Gateway' for url 'https://pay.example/invalid'", UNANSWERED),
        ("ClientResponseError: 503, message='', url='https://pay.example'", TURNED_AWAY),
        ("AxiosError: Request failed with status code 422", REFUSED),
        ("status = StatusCode.FAILED_PRECONDITION details = try again later", REFUSED),
        ("Error: 4 DEADLINE_EXCEEDED: after 0.2s", UNANSWERED),
        ("ClientError: An error occurred (ThrottlingException) when calling the PutItem operation", TURNED_AWAY),
        ('status = StatusCode.UNAVAILABLE details = "Stream removed (Socket closed)"', UNANSWERED),
        ('status = StatusCode.UNAVAILABLE details = "failed to connect to all addresses"', TURNED_AWAY),
        ("EndpointConnectionError: Could not connect to the endpoint URL", TURNED_AWAY),
        ("ClientPayloadError: Response payload is not completed: <ContentLengthError: 400, message=''>", UNRECOGNISED),
        ("InvalidChunkLength: got length b'', 0 bytes read", UNRECOGNISED),
        ("JSONDecodeError: Invalid control character at: line 1", UNRECOGNISED),
        ("ValueError: invalid order id", REFUSED),
        ("Order 503 not found", REFUSED),
        ("Invalid response from the bank", UNRECOGNISED),
        ("The amount 500 is above what is left", UNRECOGNISED),
        ("KeyError: 'receipt'", UNRECOGNISED),
        ("Die Gegenstelle antwortet nicht", UNRECOGNISED),
        ("Error running tool", ("hidden", True)),
    ],
)
def test_an_error_is_read_by_its_best_evidence(error, expected):
    assert failure(error) == expected


@pytest.mark.parametrize(
    ("kind", "error", "expected"),
    [
        ("404", "TimeoutError: gave up looking", REFUSED),
        ("504", "invalid upstream", UNANSWERED),
        ("429", "error", TURNED_AWAY),
        ("5", "error", REFUSED),
        ("httpx.ReadTimeout", "[REDACTED]", UNANSWERED),
        ("RuntimeError", "HTTP 503", TURNED_AWAY),
        ("200", "the ledger is sulking", UNRECOGNISED),
    ],
)
def test_a_recorded_type_outranks_the_text(kind, error, expected):
    assert failure(error, error_type=kind) == expected


def test_a_write_repeated_after_an_unrecognised_error_never_passes_silently():
    odd = pay(error="WireFault: peer went away")
    assert found(WRITES, odd, pay()) == {"blind_retry": "unknown"}
    assert found(WRITES, odd, odd)["blind_retry"] == "warn"
    assert found(WRITES, odd, call("pay", {"invoice": "B-2"})).get("blind_retry") is None
    assert found(WRITES, pay(error="timed out"), odd, pay())["blind_retry"] == "fail"


def test_a_policy_says_what_its_own_errors_mean():
    policy = WRITES | {"errors": {"transient": ["^WireFault"], "permanent": ["card timed out", "^E17$"]}}
    assert found(policy, pay(error="WireFault: peer went away"), pay()) == {"blind_retry": "fail"}
    assert "blind_retry" not in found(policy, pay(error="the card timed out in May"), pay())
    assert "blind_retry" not in found(policy, pay(error="no", error_type="E17"), pay())


def test_another_tenants_object_is_unknown_when_the_error_may_be_a_refusal():
    touched = pay(error="that is somebody else's", tenant="globex")
    assert found({}, touched, tenant="acme") == {"tenant_mismatch": "unknown"}
