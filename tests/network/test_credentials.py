"""Mistakes in certificates, tokens and secrets stop start-up, with the cause and never the secret."""

import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from otel_trajeval.config.loading import load_config
from tests.network.conftest import secured_config
from tests.support.cli import trajeval
from tests.support.service import write_config

AUTH = {"auth": {"authenticator": "bearertokenauth"}}


def complaint(path):
    done = trajeval("validate", "--config", path)
    assert done.status == 2
    assert "s3cret" not in done.errors + done.output
    return done.errors


def bearer_of(path):
    return load_config(path).receivers["otlp"].protocols.http.auth.build()


@pytest.mark.parametrize("text", ["abc", "abc\n", "\ufeffabc\r\n", "  abc \n\n", "# ours\nabc # March\nother\n"])
def test_a_token_file_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "t").write_text(text)
    bearer = bearer_of(secured_config(tmp_path, {"filename": "t", "token": "ignored"}, protocols={"http": AUTH}))
    assert bearer.credentials == {"authorization": "Bearer abc"}
    offers = ("Bearer abc", "Bearer ", "Bearer ignored", "Bearer #")
    assert [offer for offer in offers if not bearer.refusal(offer)] == ["Bearer abc"]


def test_a_token_can_have_its_own_header_and_no_scheme(tmp_path):
    settings = {"tokens": ["a", "b"], "header": "X-Key", "scheme": ""}
    bearer = bearer_of(secured_config(tmp_path, settings, protocols={"http": AUTH}))
    assert (bearer.credentials, bearer.refusal("b")) == ({"x-key": "a"}, None)
    assert bearer.refusal(None) == "the request has no x-key header"


@pytest.mark.parametrize(
    ("bearer", "saved", "cause"),
    [
        ({}, b"", "needs a token that is not empty"),
        ({"token": "${env:NOBODY_SET_THIS}"}, b"", "needs a token that is not empty"),
        ({"tokens": ["s3cret", ""]}, b"", "needs a token that is not empty"),
        ({"tokens": "s3cret"}, b"", "expected a list, got one value"),
        ("s3cret", b"", "expected a mapping, got one value"),
        ({"token": "Bearer s3cret"}, b"", "with no space"),
        ({"filename": "absent"}, b"", "absent: No such file"),
        ({"token": "${file:absent}"}, b"", "absent: No such file"),
        ({"filename": "t"}, b"\n", "holds no token"),
        ({"filename": "t"}, b"ok\nBearer s3cret", "t:2: a token is ASCII"),
        ({"filename": "t"}, b'"s3cret"', "t:1: write the token without quotes"),
        ({"filename": "t"}, "s3cret".encode("utf-16"), "t: not UTF-8 text"),
    ],
)
def test_a_missing_or_mistyped_token_never_leaves_the_door_open(tmp_path, bearer, saved, cause):
    (tmp_path / "t").write_bytes(saved)
    assert cause in complaint(secured_config(tmp_path, bearer, protocols={"grpc": AUTH}))


def test_an_authenticator_must_exist_and_be_enabled(tmp_path):
    path = secured_config(tmp_path, {"token": "a"}, protocols={"grpc": {"auth": {"authenticator": "bearertoken"}}})
    assert "unknown authenticator 'bearertoken'; did you mean 'bearertokenauth'?" in complaint(path)
    config = json.loads(secured_config(tmp_path, {"token": "a"}, protocols={"grpc": AUTH}).read_text())
    config["service"]["extensions"] = []
    path.write_text(json.dumps(config))
    assert "must also be listed in service.extensions" in complaint(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"key_file": "client.key"}, "it is the key of another certificate"),
        ({"key_file": "server.crt"}, "it holds no private key"),
        ({"key_file": "locked.key"}, "needs a passphrase"),
        ({"cert_file": "server.key"}, "server.key holds no certificate"),
        ({"client_ca_file": "policy.yaml"}, "policy.yaml holds no certificate"),
        ({"client_ca_file": "absent"}, "absent: No such file"),
        ({"client_ca_file": "${env:NOBODY_SET_THIS}"}, "Is a directory"),
        ({"ca_file": "ca.crt"}, "unknown key 'ca_file'"),
        ({"min_version": 1.3}, "cannot refuse TLS 1.2"),
        ({"min_version": "1.1"}, "expected 1.2 or 1.3"),
    ],
)
def test_a_wrong_certificate_or_key_is_named(tmp_path, certificates, change, cause):
    key = serialization.load_pem_private_key((tmp_path / "server.key").read_bytes(), None)
    lock = serialization.BestAvailableEncryption(b"s3cret")
    locked = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
    (tmp_path / "locked.key").write_bytes(locked)
    assert cause in complaint(write_config(tmp_path, protocols={"grpc": {"tls": certificates.server | change}}))


def test_certificates_saved_on_windows_are_read(tmp_path, certificates):
    for path in map(Path, certificates.server.values()):
        path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    config = load_config(write_config(tmp_path, protocols={"grpc": {"tls": certificates.server}}))
    assert config.receivers["otlp"].protocols.grpc.tls.build().current().key.startswith(b"-----BEGIN")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"headers": "authorization=Bearer s3cret"}, "expected a mapping, got one value"),
        ({"headers": {"Authorization Bearer s3cret": "x"}}, "a name is one word"),
        ({"headers": {"key": "s3cret\nmore"}}, "must be one line of ASCII"),
        ({"timeout": "${env:KEY}"}, "got the value of ${env:KEY}"),
        ({"sending_queue": "${env:KEY}"}, "got the value of ${env:KEY}"),
        ({"endpoint": "https://me:s3cret@127.0.0.1", **AUTH}, "an endpoint with a user"),
        ({"endpoint": "http://127.0.0.1", "tls": {"ca_file": "ca.crt"}}, "means plain text"),
    ],
)
def test_an_exporters_mistake_quotes_no_secret(tmp_path, monkeypatch, settings, cause):
    monkeypatch.setenv("KEY", "s3cret" * 20)
    exporters = {"otlp_http": {"endpoint": "https://127.0.0.1", **settings}}
    assert cause in complaint(secured_config(tmp_path, {"token": "a"}, exporters=exporters))


def test_a_password_that_looks_like_a_tag_is_not_quoted(tmp_path):
    (tmp_path / "c.yaml").write_text("processors:\n  trajeval:\n    hash_key: !s3cret\n")
    assert "c.yaml:3: not valid YAML: a value that starts with ! needs quotes" in complaint(tmp_path / "c.yaml")


def test_any_secret_can_come_from_a_file_or_the_environment(tmp_path, monkeypatch):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbf007$s3cret\r\n")
    monkeypatch.setenv("KEY", "007$s3cret\n")
    processor = load_config(write_config(tmp_path, hash_key="${file:key}", judge={"api_key": "${env:KEY}"})).processor
    assert processor.hash_key == processor.judge.api_key == "007$s3cret"
    assert "s3cret" not in repr(processor)


@pytest.mark.parametrize(
    ("endpoint", "guard", "warning"),
    [
        *((f"{host}:4317", "", None) for host in ("localhost", "127.0.0.2", "[::1]")),
        *((f"{host}:4317", "", "without authentication") for host in ("", "0.0.0.0", "[::]", "trajeval.test")),
        ("0.0.0.0:4317", "tls", "without authentication"),
        ("0.0.0.0:4317", "token", "in plain text"),
        ("0.0.0.0:4317", "tls token", None),
        ("0.0.0.0:4317", "tls mutual", None),
    ],
)
def test_an_open_door_beyond_loopback_is_warned_of(tmp_path, certificates, caplog, endpoint, guard, warning):
    tls = certificates.server | ({"client_ca_file": certificates.ca_file} if "mutual" in guard else {})
    settings = {"endpoint": endpoint, **({"tls": tls} if "tls" in guard else {}), **(AUTH if "token" in guard else {})}
    load_config(secured_config(tmp_path, {"token": "a"}, protocols={"grpc": settings}))
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)
