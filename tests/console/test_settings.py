import json

import pytest

from otel_trajeval.config.loading import load_config
from otel_trajeval.model import InputError
from tests.support.certificates import Certificates
from tests.support.service import write_config

AUTH = {"auth": {"authenticator": "bearertokenauth"}}


def loaded(folder, console=None, *, enabled=True, receiver=None, **processor):
    path = write_config(folder, protocols={"http": receiver or {}}, **processor)
    config = json.loads(path.read_text())
    config["extensions"] = {"bearertokenauth": {"token": "secret"}} | ({} if console is None else {"console": console})
    config["service"]["extensions"] = [*config["extensions"]] if enabled else ["bearertokenauth"]
    path.write_text(json.dumps(config))
    return load_config(path)


def test_it_is_on_at_loopback_unless_it_is_defined_and_not_enabled_or_has_no_history(tmp_path):
    assert (loaded(tmp_path).serves_console, loaded(tmp_path).console.endpoint) == (True, "localhost:8470")
    assert not loaded(tmp_path, {}, enabled=False).serves_console
    assert not loaded(tmp_path, history={"enabled": False}).serves_console


def test_it_is_guarded_as_the_receivers_are_unless_it_has_a_way_of_its_own(tmp_path):
    receiver = AUTH | {"tls": Certificates(tmp_path).server}
    local, open_wide = (loaded(tmp_path, one, receiver=receiver).console for one in (None, {"endpoint": ":8470"}))
    assert (local.auth.build().token, local.tls) == ("secret", None)
    assert (open_wide.auth.build().token, open_wide.tls.cert_file.name) == ("secret", "server.crt")
    assert loaded(tmp_path, {"endpoint": ":8470", "anonymous": True}, receiver=receiver).console.auth is None


@pytest.mark.parametrize(
    ("console", "cause"),
    [
        ({"endpoint": "0.0.0.0:8470"}, "would show runs to anyone who can reach 0.0.0.0:8470; set `auth`"),
        ({"auth": {"authenticator": "bearer"}}, "bearertokenauth"),
        ({"external_url": "trajeval.example.com"}, "must be a URL"),
        ({"allowed_hosts": ["*"]}, "no scheme, port or wildcard"),
        (AUTH | {"anonymous": True}, "not both"),
    ],
)
def test_settings_that_are_unsafe_or_unclear_are_refused(tmp_path, console, cause):
    with pytest.raises(InputError, match=cause):
        loaded(tmp_path, console)
