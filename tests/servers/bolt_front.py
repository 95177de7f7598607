"""A front to a real Neo4j, which reads each Bolt request and may answer it itself."""

import socket
import socketserver
import threading
from contextlib import suppress

from neo4j._codec.packstream.v1 import Packer, Unpacker

from .process import HOST

GOODBYE, RESET, RUN, BEGIN, COMMIT, ROLLBACK = 0x02, 0x0F, 0x10, 0x11, 0x12, 0x13
DISCARD, PULL, LOGON, SUCCESS, RECORD, IGNORED, FAILURE = 0x2F, 0x3F, 0x6A, 0x70, 0x71, 0x7E, 0x7F


class Failure(Exception):
    """Raised while a request is served, it becomes the answer."""

    def __init__(self, **answer):
        self.answer = answer


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self.front, self.failed = self.server.front, False
        with socket.create_connection((HOST, self.front.neo4j.port)) as self.upstream, suppress(OSError, EOFError):
            for each in self.request, self.upstream:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.request.makefile("rb") as requests, self.upstream.makefile("rb") as self.answers:
                self.upstream.sendall(requests.read(20)[:4] + bytes([0, 0, *self.front.bolt[::-1]]) + bytes(12))
                self.request.sendall(self.answers.read(4))
                while (message := read_message(requests))[1] != GOODBYE:
                    self.request.sendall(self.answer(message[1], fields_of(message)))

    def answer(self, tag, fields):
        if self.failed and tag != RESET:
            return pack(IGNORED)
        self.failed = False
        try:
            return self.serve(tag, fields)
        except Failure as failure:
            self.failed = True
            return pack(FAILURE, failure.answer)

    def serve(self, tag, fields):
        if tag == RUN and (failure := self.front.refuse(*fields[:2])):
            raise failure
        return b"".join(map(chunked, self.exchange(tag, fields)))

    def exchange(self, tag, fields):
        """Neo4j's messages in answer to a request."""
        self.upstream.sendall(pack(tag, *fields))
        messages = []
        while not messages or messages[-1][1] == RECORD:
            messages.append(read_message(self.answers))
        return messages


class BoltFront:
    """It speaks one version of Bolt. `refuse(text, parameters)` may give a Failure, which answers that statement."""

    connection_class = Connection

    def __init__(self, neo4j, bolt=(5, 8), refuse=lambda text, parameters: None):
        self.neo4j, self.bolt, self.refuse = neo4j, bolt, refuse

    def __enter__(self):
        self._listener = socketserver.ThreadingTCPServer((HOST, 0), self.connection_class)
        self._listener.daemon_threads, self._listener.front = True, self
        threading.Thread(target=self._listener.serve_forever, args=[0.01], daemon=True).start()
        self.uri = f"bolt://{HOST}:{self._listener.server_address[1]}"
        return self

    def __exit__(self, *_):
        self._listener.shutdown()
        self._listener.server_close()


def read_message(stream):
    message = b""
    while len(header := stream.read(2)) == 2:
        if size := int.from_bytes(header):
            message += stream.read(size)
        elif message:
            return message
    raise EOFError


def chunked(message):
    chunks = (message[start : start + 65535] for start in range(0, len(message), 65535))
    return b"".join(len(chunk).to_bytes(2) + chunk for chunk in chunks) + bytes(2)


def fields_of(message):
    buffer = Unpacker.new_unpackable_buffer()
    buffer.data, buffer.used = bytearray(message), len(message)
    unpacker = Unpacker(buffer)
    size, _ = unpacker.unpack_structure_header()
    return [unpacker.unpack() for _ in range(size)]


def pack(tag, *fields):
    buffer = Packer.new_packable_buffer()
    Packer(buffer).pack_struct(bytes([tag]), fields)
    return chunked(bytes(buffer.data))
