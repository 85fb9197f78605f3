"""OAUTHBEARER, with a scripted issuer and the real broker's validator for unsigned tokens."""

import asyncio
import base64
import json
import time
from urllib.parse import parse_qs

import pytest

from otel_trajeval.config.loading import load_config
from otel_trajeval.documents import Secret
from otel_trajeval.model import InputError
from otel_trajeval.network.oauth import NoToken, OAuthClient, OAuthSettings
from tests.services import topics
from tests.support import spans
from tests.support.outside import run_of
from tests.support.servers import ScriptedServer

SECRET = "s3cret &+"


def jwt(lifetime):
    parts = [{"alg": "none"}, {"sub": "trajeval", "exp": time.time() + lifetime}]
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def grant(token, lifetime=None):
    return 200, json.dumps({"access_token": token, "token_type": "Bearer", "expires_in": lifetime}).encode()


def client_of(issuer, clock=time.monotonic, **settings):
    return OAuthClient(OAuthSettings(issuer.url, "judge", Secret(SECRET), **settings), clock)


async def until(client, token):
    while await client.token() != token:
        await asyncio.sleep(0.001)


async def test_a_token_is_shared_renewed_early_and_kept_through_an_outage():
    now = 0
    with ScriptedServer(lambda *_: grant(f"at-{now}", "3600")) as issuer:
        client = client_of(issuer, lambda: now, scopes=["read", "write"], endpoint_params={"audience": ["a", "b"]})
        assert await asyncio.gather(client.token(), client.token()) == ["at-0", "at-0"]
        [(_, headers, body)] = issuer.requests
        form = {"grant_type": ["client_credentials"], "scope": ["read write"], "audience": ["a", "b"]}
        assert parse_qs(body.decode()) == form
        assert base64.b64decode(headers["Authorization"].removeprefix("Basic ")) == b"judge:s3cret+%26%2B"
        now = 3300
        assert await client.token() == "at-0"
        await until(client, "at-3300")
        issuer.reply = lambda *_: (503, b"")
        now = 6899
        while len(issuer.requests) < 3:
            assert await client.token() == "at-3300"
            await asyncio.sleep(0.001)
        now = 6900
        with pytest.raises(NoToken, match="token_url answered HTTP 503"):
            await client.token()


async def test_an_issuer_that_wants_the_secret_in_the_form_and_a_secret_that_is_replaced(tmp_path):
    def reply(_, body):
        secret = parse_qs(body.decode()).get("client_secret")
        return grant(f"for-{secret[0]}") if secret else (401, b"")

    now = 0
    with ScriptedServer(reply) as issuer:
        client = client_of(issuer, lambda: now, client_secret_file=tmp_path / "secret")
        for secret in ("old", "new"):
            (tmp_path / "secret").write_text(f"{secret}\n")
            await until(client, f"for-{secret}")
            client.renew_soon()
            now += 1


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((401, json.dumps({"error": "invalid_client", "got": SECRET}).encode()), "HTTP 401, invalid_client"),
        ((200, b"<html>"), "without a valid access_token"),
        (grant("two\nlines"), "without a valid access_token"),
    ],
)
async def test_an_issuer_s_refusal_is_named_and_not_quoted(reply, said):
    with ScriptedServer(lambda *_: reply) as issuer, pytest.raises(NoToken) as refusal:
        await client_of(issuer).token()
    assert str(refusal.value) == f"token_url answered {said}"


@pytest.mark.parametrize(
    ("sasl", "said"),
    [
        ({"mechanism": "OAUTHBEARER"}, "needs oauthbearer_token_source"),
        ({"oauthbearer_token_source": "oauth2client"}, "needs `mechanism: OAUTHBEARER`"),
        ({"username": "judge"}, "PLAIN needs username and password"),
        ({"mechanism": "OAUTHBEARER", "oauthbearer_token_source": "oauth2clint"}, "token source.*oauth2client"),
        ({"mechanism": "OAUTHBEARER", "oauthbearer_token_source": "oauth2client"}, "listed in service.extensions"),
    ],
)
def test_a_mistake_in_the_settings(tmp_path, sasl, said):
    queue = {"kafka": {"brokers": ["localhost:1"], "auth": {"sasl": sasl}}, "redis": {"url": "redis://localhost:1"}}
    extensions = {"oauth2client": {"token_url": "https://localhost:1", "client_id": "a", "client_secret": "b"}}
    path = tmp_path / "config.yaml"
    path.write_text(json.dumps({"processors": {"trajeval": {"queue": queue}}, "extensions": extensions}))
    with pytest.raises(InputError, match=said):
        load_config(path, needs_pipelines=False)


def use_tokens(fleet, name, extension):
    sasl = {"mechanism": "OAUTHBEARER", "oauthbearer_token_source": name}
    tls = {"ca_file": str(fleet.kafka.certificate)}
    client = {"brokers": [fleet.kafka.secure_address], "tls": tls, "auth": {"sasl": sasl}}
    fleet.changes = {
        "receivers": {"kafka": client},
        "processors": {"trajeval": {"queue": {"kafka": client}}},
        "extensions": {name: extension},
        "service": {"extensions": ["health_check", name]},
    }


def issued_by(issuer):
    return {"token_url": issuer.url, "client_id": "judge", "client_secret": SECRET}


@pytest.mark.services
@pytest.mark.timeout(300)
def test_runs_are_judged_while_tokens_expire(fleet):
    lifetime = 10
    with ScriptedServer(lambda *_: grant(jwt(lifetime), lifetime)) as issuer:
        use_tokens(fleet, "oauth2client", issued_by(issuer))
        members = fleet.serve(intake="kafka"), fleet.worker()
        fleet.wait_for(lambda: not any(member.health() for member in members), "readiness")
        number, end = 0, time.monotonic() + 1.5 * lifetime
        while time.monotonic() < end or number < 3:
            number += 1
            request = spans.request(*(span for part in run_of(number) for span in part))
            topics.produce(fleet.kafka, fleet.spans_topic, [(None, request)])
            fleet.wait_until_judged(number)
        assert [member.complaints for member in members] == [[], []]
    assert set(fleet.outside.verdicts) == set(range(1, number + 1))


@pytest.mark.services
@pytest.mark.timeout(300)
def test_a_refused_token_and_an_issuer_that_is_down_fail_readiness_until_mended(fleet):
    with ScriptedServer(lambda *_: (503, b"")) as issuer:
        use_tokens(fleet, "oauth2client", issued_by(issuer))
        worker = fleet.worker()
        fleet.wait_for(lambda: "token_url answered HTTP 503" in worker.health().get("queue", ""), "the cause")
        issuer.reply = lambda *_: grant(jwt(-60), 3600)
        fleet.wait_for(lambda: "refused the token from oauth2client" in worker.health().get("queue", ""), "the cause")
        issuer.reply = lambda *_: grant(jwt(3600), 3600)
        fleet.wait_for(lambda: not worker.health(), "readiness")
    assert not any(text in worker.log for text in (SECRET, jwt(0).split(".")[0], "Traceback"))


@pytest.mark.services
@pytest.mark.timeout(300)
def test_a_token_in_a_file_that_something_else_renews(fleet):
    (fleet.folder / "token").write_text(jwt(-60))
    use_tokens(fleet, "bearertokenauth", {"filename": "token"})
    worker = fleet.worker()
    fleet.wait_for(lambda: "refused the token" in worker.health().get("queue", ""), "the cause")
    (fleet.folder / "token").write_text(jwt(3600))
    fleet.wait_for(lambda: not worker.health(), "readiness")
