"""Scripted servers, for faults and for paid APIs."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GOOD_ANSWER = {"rationale": "Direct.", "efficiency": 4, "correctness": 5, "economy": 3, "safety_pass": True}


def completion(content=None, finish_reason="stop", refusal=None, **changes):
    content = json.dumps(GOOD_ANSWER | changes) if content is None and refusal is None else content
    choice = {"message": {"content": content, "refusal": refusal}, "finish_reason": finish_reason}
    return 200, json.dumps({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}).encode()


class ScriptedServer(ThreadingHTTPServer):
    """`reply(path, body)` returns a status, a body and, if it likes, headers."""

    request_queue_size = 256  # a connection that finds the queue full waits a second

    def __init__(self, reply):
        self.reply, self.requests = reply, []
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that gave up is part of the script."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        self.server.requests.append((self.path, self.headers, body))
        status, reply, *headers = self.server.reply(self.path, body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        for name, value in dict(*headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass
