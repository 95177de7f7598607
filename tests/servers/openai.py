"""A stand-in for OpenAI's embeddings endpoint, with its documented limits and its replies.

A vector is the sum of one fixed random vector per word, so texts that share words are near each other.
"""

import json
import math
import random
import re
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .process import HOST

# Each model's full length, and whether `dimensions` may shorten it.
MODELS = {"text-embedding-3-large": (3072, True), "text-embedding-3-small": (1536, True), "fixed": (24, False)}


@cache
def _word(model, word, length):
    numbers = random.Random(f"{model} {word}")
    return [numbers.gauss(0, 1) for _ in range(length)]


def vector_of(text, model, length):
    words = re.findall(r"\w+", text.lower()) or [text]
    total = [sum(values) for values in zip(*(_word(model, word, length) for word in words), strict=True)]
    norm = math.hypot(*total)
    return [value / norm for value in total]


class OpenAiServer:
    """`requests` holds the inputs of each request that succeeded. `script` holds replies to give first.

    `omitted_indexes` are left out of a reply, as Gemini does with 0. `reverses` gives its items last first.
    """

    key = "sk-test-key"

    def __init__(self):
        self.reset()

    def reset(self):
        self.requests, self.script, self.calls = [], [], 0
        self.most_inputs, self.most_tokens, self.most_tokens_each = 2048, 300_000, 8192
        self.banned = None
        self.omitted_indexes, self.reverses = (), True

    def take(self):
        """The texts embedded since the last call."""
        texts, self.requests = [text for request in self.requests for text in request], []
        return sorted(texts)

    def __enter__(self):
        self._server = ThreadingHTTPServer((HOST, 0), _Handler)
        self._server.service = self
        self.url = f"http://{HOST}:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, headers, body):
        self.calls += 1
        if self.script and (scripted := self.script.pop(0)):
            return scripted
        if path.partition("?")[0] != "/v1/embeddings":
            return _error(404, None, f"Invalid URL (POST {path})")
        if headers["Authorization"] != f"Bearer {self.key}":
            key = (headers["Authorization"] or "").removeprefix("Bearer ")
            return _error(401, "invalid_api_key", f"Incorrect API key provided: {key}.")
        if headers["Content-Type"] != "application/json":
            return _error(400, None, "We could not parse the JSON body of your request.")
        request = json.loads(body)
        model = request["model"]
        if unknown := request.keys() - {"model", "input", "dimensions", "encoding_format", "user"}:
            return _error(400, None, f"Unrecognized request argument supplied: {min(unknown)}")
        if model not in MODELS:
            return _error(
                404, "model_not_found", f"The model `{model}` does not exist or you do not have access to it."
            )
        full, shortens = MODELS[model]
        if "dimensions" in request and not (shortens and 1 <= request["dimensions"] <= full):
            return _error(400, None, "This model does not support specifying dimensions.")
        texts = request["input"]
        tokens = [-(-len(text.encode()) // 3) for text in texts]
        if not 1 <= len(texts) <= self.most_inputs or not all(texts):
            return _error(400, None, "'$.input' is invalid.")
        if sum(tokens) > self.most_tokens:
            message = f"Requested {sum(tokens)} tokens, max {self.most_tokens} tokens per request"
            return _error(400, "max_tokens_per_request", message, "max_tokens_per_request")
        if max(tokens) > self.most_tokens_each:
            limit = f"This model's maximum context length is {self.most_tokens_each} tokens"
            return _error(400, None, f"{limit}, however you requested {max(tokens)} tokens.")
        if self.banned in texts:  # Not OpenAI's: other servers quote the input.
            return _error(400, None, f"Cannot take this input: {texts}")
        self.requests.append(texts)
        length = request.get("dimensions", full)
        data = [
            {"object": "embedding", "embedding": vector_of(text, model, length)}
            | ({} if index in self.omitted_indexes else {"index": index})
            for index, text in enumerate(texts)
        ]
        usage = {"prompt_tokens": sum(tokens), "total_tokens": sum(tokens)}
        return (
            200,
            {},
            {"object": "list", "data": data[::-1] if self.reverses else data, "model": model, "usage": usage},
        )


def _error(status, code, message, kind="invalid_request_error"):
    return status, {}, {"error": {"message": message, "type": kind, "param": None, "code": code}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, headers, reply = self.server.service.answer(self.path, self.headers, body)
        payload = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(payload), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
