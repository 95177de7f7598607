"""Cosmos DB's Gremlin endpoint, as a WebSocket front on a real Gremlin Server: its login, rules, limits and errors."""

import asyncio
import base64
import json
import threading
import time
from collections import deque
from dataclasses import dataclass

from aiohttp import web

from .cosmos_rules import Chain, Rejection, Speller, Step, as_cosmos, parse, writes
from .gremlin import GRAPHSON_2, UNTYPED, ScriptError
from .process import HOST, free_port

HANG_UP = "hang up"
_ROWS_PER_FRAME = 64


@dataclass(frozen=True)
class Fault:
    """A write fails with this x-ms-status-code, or `HANG_UP`, once `applied` of its branches have run (None: all)."""

    code: int | str
    applied: int | None = 0
    delay: float | None = None


class CosmosFront:
    """One partitioned graph.

    `faults` has an entry for each coming write: a Fault, or None to let it pass. With `throughput`, a write is
    throttled after that many branches. With `most_rows`, a script whose limit() is greater runs out of time.
    `requests` counts scripts, and `too_soon` those that came before a delay was over. While `is_silent`, no script
    is answered. `after_write` is called once each write has run.
    """

    username = "/dbs/ekg/colls/graph"
    password = "dGVzdC1rZXk="
    login = f"[graph]\nusername = {username}\npassword = {password}\n"

    def __init__(self, gremlin_server):
        self._gremlin = gremlin_server
        self._sockets = set()

    def __enter__(self):
        self.clear()
        port = free_port()
        self.endpoint = f"ws://{HOST}:{port}/"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        application = web.Application()
        application.router.add_get("/", self._serve)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        self._wait(self._runner.setup())
        self._wait(web.TCPSite(self._runner, HOST, port).start())
        return self

    def __exit__(self, *_):
        self.hang_up()
        self._wait(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def clear(self, key_name="partitionKey"):
        """An empty graph with this partition key, and no faults."""
        self._gremlin.clear()
        self._speller = Speller(key_name)
        self.faults = deque()
        self.is_silent, self.after_write = False, lambda: None
        self.throughput = self.most_rows = None
        self.requests = self.logins = self.too_soon = self._not_before = 0

    @property
    def settings(self):
        """For a Site whose credentials.ini holds `login`."""
        return {"ekg_graph_target": "cosmos", "ekg_target_endpoint": self.endpoint, "ekg_target_secret_ref": "graph"}

    def query(self, script, **bindings):
        """Run a script as another program would: under the rules, but with no faults."""
        return self._run(parse(script, bindings))

    def hang_up(self):
        """Close every socket, as the service does with idle ones."""
        for socket in list(self._sockets):
            self._loop.call_soon_threadsafe(socket.close)
        self._wait(asyncio.sleep(0))

    def _wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _serve(self, request):
        socket = web.WebSocketResponse(max_msg_size=0)
        await socket.prepare(request)
        self._sockets.add(transport := request.transport)
        waiting, is_known = None, False
        async for frame in socket:
            mime, message = frame.data[1 : 1 + frame.data[0]], frame.data[1 + frame.data[0] :]
            if mime.decode(errors="replace") != GRAPHSON_2:
                break
            if self.is_silent:
                continue
            message = json.loads(message)
            request_id = message["requestId"]["@value"]
            try:
                if message["op"] == "authentication":
                    self._log_in(message["args"]["sasl"])
                    message, is_known = waiting, True
                if not is_known:
                    waiting = message
                    await socket.send_json(_answer(request_id, 407))
                    continue
                rows = self._evaluate(message)
            except Rejection as rejection:
                if rejection.code == HANG_UP:
                    break
                facts = {"x-ms-status-code": rejection.code}
                if (delay := getattr(rejection, "delay", None)) is not None:
                    facts["x-ms-retry-after-ms"] = f"00:00:{delay:010.7f}"
                    self._not_before = time.monotonic() + delay
                await socket.send_json(_answer(request_id, 500, None, facts, str(rejection)))
                continue
            for start in range(0, len(rows) or 1, _ROWS_PER_FRAME):
                status = 206 if start + _ROWS_PER_FRAME < len(rows) else 200 if rows else 204
                part = rows[start : start + _ROWS_PER_FRAME]
                await socket.send_json(_answer(request_id, status, part, {"x-ms-status-code": 200}))
        self._sockets.discard(transport)
        transport.close()
        return socket

    def _log_in(self, sasl):
        _, username, password = base64.b64decode(sasl).decode().split("\0")
        if password != self.password:
            raise Rejection(401, "Unauthorized: Invalid credentials provided")
        if username != self.username:
            raise Rejection(404, "Owner resource does not exist")
        self.logins += 1

    def _evaluate(self, message):
        self.requests += 1
        self.too_soon += time.monotonic() < self._not_before
        if message["op"] != "eval":
            raise Rejection(1004, "Bytecode is not supported.")
        chain = parse(message["args"]["gremlin"], message["args"].get("bindings", {}))
        if self.most_rows and any(step.name == "limit" and step.arguments[0] > self.most_rows for step in chain):
            raise Rejection(1009, "The operation did not complete in the allotted time.")
        if not writes(chain):
            return self._run(chain)
        branches = chain[1].arguments if [step.name for step in chain[:2]] == ["inject", "union"] else [chain]
        fault = self.faults.popleft() if self.faults else None
        if not fault and self.throughput is not None and len(branches) > self.throughput:
            fault = Fault(429, self.throughput, 0.002)
        if not fault:
            rows = self._run(chain)
            self.after_write()
            return rows
        if applied := branches[: fault.applied]:
            self._run(chain if applied == [chain] else Chain([chain[0], Step("union", applied), *chain[2:]]))
        # The service's messages may quote the request.
        rejection = Rejection(fault.code, f"The request failed: {message['args']}")
        rejection.delay = fault.delay
        raise rejection

    def _run(self, chain):
        try:
            # With set as TinkerPop's default, a cardinality that was left to chance would show.
            return as_cosmos(self._gremlin.post(f"g.{self._speller.spell(chain)}", UNTYPED))
        except ScriptError as error:
            raise Rejection(409 if "already exists" in str(error) else 1000, str(error)) from None


def _answer(request_id, status, rows=None, facts=None, message=""):
    return {
        "requestId": request_id,
        "status": {"code": status, "attributes": facts or {}, "message": message},
        "result": {"data": rows, "meta": {}},
    }
