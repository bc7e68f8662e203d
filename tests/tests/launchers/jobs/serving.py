"""The HTTP side that the model servers share: a POST's body is the text, and the answer is JSON."""

import json
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer

import truth

PORT = 8000


def listen(kind: type[HTTPServer], answer: Callable[[str], object]) -> HTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.dumps(answer(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

    return kind(("127.0.0.1", PORT), Handler)


def serve(server: HTTPServer) -> None:
    server.timeout = 0.2
    with server:
        while truth.goes_on():
            server.handle_request()
