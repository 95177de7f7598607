"""A relay to a Bolt server on loopback, which loses answers when it is told to."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from .process import HOST

COMMIT = b"\x00\x02\xb0\x12"


@contextmanager
def relay(server, request=COMMIT, on_loss=lambda: None):
    """A URI that leads to the server, and a list. Each item put in it loses the answer to one `request`."""
    losses = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((HOST, urlsplit(server.uri).port)) as upstream, suppress(OSError):
                self.losing = False
                threading.Thread(target=self.answer, args=[upstream], daemon=True).start()
                while data := self.request.recv(65536):
                    if losses and request in data:
                        self.losing = losses.pop()
                        on_loss()
                    upstream.sendall(data)
                upstream.shutdown(socket.SHUT_RDWR)

        def answer(self, upstream):
            with suppress(OSError):
                while (data := upstream.recv(65536)) and not self.losing:
                    self.request.sendall(data)
                self.request.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"bolt://{HOST}:{listener.server_address[1]}", losses
        finally:
            listener.shutdown()
