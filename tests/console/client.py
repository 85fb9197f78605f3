"""Asking a console: over HTTP, or in this process."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

from otel_trajeval.config.loading import load_config
from otel_trajeval.console.answers import answer
from otel_trajeval.console.messages import Request
from otel_trajeval.console.store import Store


def fetch(address, path="/api/overview", body=None, context=None, method=None, **headers):
    place = urlsplit(address).netloc
    connection = (
        http.client.HTTPSConnection(place, timeout=90, context=context)
        if context
        else http.client.HTTPConnection(place, timeout=90)
    )
    with closing(connection):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def write_console_config(folder, policy=None, console=None, **processor):
    (folder / "policy.yaml").write_text(json.dumps(policy or {}))
    processor = {"policy": "policy.yaml", "history": {"location": "history"}, **processor}
    extensions = {"console": {"endpoint": "127.0.0.1:0", **(console or {})}}
    (folder / "config.yaml").write_text(json.dumps({"processors": {"trajeval": processor}, "extensions": extensions}))
    return folder / "config.yaml"


class Console:
    """What its query process does."""

    def __init__(self, folder, policy=None, **processor):
        self.config = load_config(write_console_config(folder, policy, **processor), needs_pipelines=False)
        self.store = Store(self.config.processor, self.config.evaluator, self.config.path)
        self.history, self.evaluator = self.store.history, self.config.evaluator

    def ask(self, name, expecting=200, body=None, **query):
        reply = answer(self.store, Request(name, query, body and json.dumps(body).encode()))
        assert reply.status == expecting, reply.body
        return json.loads(reply.body) if reply.content_type == "application/json" else reply.body

    def ids(self, **filters):
        return {row["id"] for row in self.ask("runs", limit="1000", **filters)["rows"]}

    def mark(self, trace_id, label, note="", place=0):
        subject = self.ask("run", id=trace_id)["actions"][place]["subject"]
        return self.ask("marks", body={"id": trace_id, "subject": subject, "label": label, "note": note})
