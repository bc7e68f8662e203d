"""serve.py sleep|spin|cpu: an HTTP server with a thread for each request. It runs until killed.

With `cpu` it runs a PyTorch model itself. Otherwise it tokenises, and a worker process drives the simulated device.
"""

import http.server
import multiprocessing
import sys
import threading
import time
from multiprocessing.connection import Connection

import orders
import torch

DEVICE_S = 0.02


def work(requests: Connection, answers: Connection) -> None:
    model = torch.nn.Linear(64, 64)
    orders.use_device(0, DEVICE_S)
    while True:
        while sys.argv[1] == "spin" and not requests.poll():
            pass
        requests.recv()
        model(torch.randn(4, 64))
        orders.use_device(0, DEVICE_S)
        answers.send(0)


def main() -> None:
    torch.set_num_threads(1)
    model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(8))).requires_grad_(False)
    (requests, to_worker), (answers, to_server) = multiprocessing.Pipe(False), multiprocessing.Pipe(False)
    worker_lock = threading.Lock()
    if sys.argv[1] != "cpu":
        multiprocessing.get_context("spawn").Process(target=work, args=(requests, to_server)).start()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            start_s = time.time()
            if sys.argv[1] == "cpu":
                torch.set_num_threads(1)
                model(torch.randn(256, 512))
            else:
                orders.compute(0.001 + DEVICE_S * orders.strength("slow-tokeniser"))
                with worker_lock:
                    to_worker.send(0)
                    answers.recv()
            orders.mark_span("request", start_s, time.time())
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    orders.append("port", str(server.server_port))
    server.serve_forever()


if __name__ == "__main__":
    main()
