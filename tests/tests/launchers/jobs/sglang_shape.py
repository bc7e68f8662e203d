"""Not SGLang, but the processes of `sglang.launch_server --tp 2`, around a model that only burns time.

The untitled main process serves HTTP and tokenises. Its children are a scheduler for each rank and a detokeniser.
Requests go round by ZeroMQ, and only the first scheduler is on that ring. No rank variable is set.
"""

from http.server import HTTPServer

import serving
import truth
import zmq
from setproctitle import setproctitle
from shapes import bound, connected, spawn


def run_first_scheduler() -> None:
    setproctitle("sglang::scheduler_TP0")
    requests, outputs = connected(zmq.PULL, "scheduler"), connected(zmq.PUSH, "detokenizer")
    peers = bound(zmq.PUB, "broadcast")
    truth.report("rank", rank=0)
    while True:
        text = requests.recv()
        peers.send(text)
        truth.compute(5)
        outputs.send(text)


def run_second_scheduler() -> None:
    setproctitle("sglang::scheduler_TP1")
    first = connected(zmq.SUB, "broadcast")
    first.subscribe(b"")
    truth.report("rank", rank=1)
    while first.recv():
        truth.compute(5)


def run_detokeniser() -> None:
    setproctitle("sglang::detokenizer")
    tokens, texts = bound(zmq.PULL, "detokenizer"), connected(zmq.PUSH, "tokenizer")
    truth.report("frontend")
    while True:
        texts.send(tokens.recv())


def main() -> None:
    requests, texts = bound(zmq.PUSH, "scheduler"), bound(zmq.PULL, "tokenizer")
    for target in (run_first_scheduler, run_second_scheduler, run_detokeniser):
        spawn(target)

    def answer(text: str) -> object:
        requests.send_string(text)
        return texts.recv_string()

    server = serving.listen(HTTPServer, answer)
    truth.report("frontend")
    serving.serve(server)


if __name__ == "__main__":
    main()
