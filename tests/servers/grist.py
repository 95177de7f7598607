"""A stand-in for Grist's REST API. It serves given documents, under Grist's rules for keys, access and load."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .process import HOST

MOST_AT_ONCE = 10


class GristStandIn:
    """`faults` holds, by the start of a path within a document, the answers to give first: a status, or "cut"."""

    key = "0123456789abcdef0123456789abcdef01234567"

    def __init__(self):
        self.documents, self.faults, self.calls = {}, {}, []
        self.slots = threading.Semaphore(MOST_AT_ONCE)

    def serve(self, doc_id, replies, file=None):
        """`replies` is {path: {status, body}}. Without `file`, access rules forbid the download and SQL."""
        self.documents[doc_id] = replies, file

    def answer(self, path, authorization):
        found = re.fullmatch(r"(?:/o/[\w-]+)?/api/docs/([^/]+)(/.*)", path)
        if not found:
            return 404, {"error": "not found"}
        if authorization not in (None, f"Bearer {self.key}"):
            return 401, {"error": "Bad request: invalid API key"}
        if found[1] not in self.documents:
            return 404, {"error": "document not found"}
        if authorization is None:
            return 403, {"error": "No view access"}
        replies, file = self.documents[found[1]]
        if found[2].partition("?")[0] == "/download":
            return (200, file.read_bytes()) if file else (403, {"error": "insufficient access"})
        if found[2].partition("?")[0] == "/sql":
            whole = {"statement": "select 1", "records": [{"fields": {"1": 1}}]}
            return (200, whole) if file else (403, {"error": "insufficient document access"})
        reply = replies.get(found[2], {"status": 404, "body": {"error": "Table not found"}})
        return reply["status"], reply["body"]

    def __enter__(self):
        self._listener = ThreadingHTTPServer((HOST, 0), _Handler)
        self._listener.stand_in = self
        threading.Thread(target=self._listener.serve_forever, args=[0.01], daemon=True).start()
        self.url = f"http://{HOST}:{self._listener.server_address[1]}"
        return self

    def __exit__(self, *_):
        self._listener.shutdown()
        self._listener.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        grist = self.server.stand_in
        grist.calls.append(self.path)
        if not grist.slots.acquire(blocking=False):
            return self._send(429, {"error": "Too many backlogged requests"})
        try:
            status, body = grist.answer(self.path, self.headers["Authorization"])
            within = "/" + self.path.split("/", 4)[-1]
            fault = next((due.pop(0) for start, due in grist.faults.items() if due and within.startswith(start)), None)
            if isinstance(fault, int):
                status, body = fault, {"error": "a fault"}
            self._send(status, body, cut=fault == "cut")
        finally:
            grist.slots.release()

    def _send(self, status, body, cut=False):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        if status == 302:
            self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if cut else data)

    def log_message(self, *_):
        pass
