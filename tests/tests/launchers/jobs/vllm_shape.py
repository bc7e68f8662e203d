"""Not vLLM, but the processes of `vllm serve --tensor-parallel-size 2`, around a model that only burns time.

The untitled API server starts an engine core, and talks to it by ZeroMQ. The core starts the workers, and hands them
each step through shared memory. No rank variable is set.
"""

import time
from http.server import HTTPServer
from multiprocessing.shared_memory import SharedMemory

import serving
import truth
import zmq
from setproctitle import setproctitle
from shapes import bound, connected, spawn

WORKER_COUNT = 2


def run_worker(rank: int, memory_name: str) -> None:
    setproctitle(f"VLLM::Worker_TP{rank}")
    memory = SharedMemory(memory_name)
    pending = memory.buf
    assert pending is not None
    truth.report("rank", rank=rank)
    while True:
        if pending[rank]:
            truth.compute(5)
            pending[rank] = 0
        time.sleep(0.005)


def run_engine_core() -> None:
    setproctitle("VLLM::EngineCore")
    requests, outputs = connected(zmq.DEALER, "input"), connected(zmq.PUSH, "output")
    memory = SharedMemory(create=True, size=WORKER_COUNT)
    pending = memory.buf
    assert pending is not None
    for rank in range(WORKER_COUNT):
        spawn(run_worker, rank, memory.name)
    requests.send(b"ready")
    truth.report("frontend")
    while truth.goes_on():
        if requests.poll(200):
            text = requests.recv()
            pending[:WORKER_COUNT] = bytes([1] * WORKER_COUNT)
            while any(pending[:WORKER_COUNT]):
                time.sleep(0.005)
            outputs.send(text)
    memory.unlink()


def main() -> None:
    requests, outputs = bound(zmq.ROUTER, "input"), bound(zmq.PULL, "output")
    spawn(run_engine_core, daemon=False)
    engine, _ = requests.recv_multipart()

    def answer(text: str) -> object:
        requests.send_multipart([engine, text.encode()])
        return outputs.recv_string()

    server = serving.listen(HTTPServer, answer)
    truth.report("frontend")
    serving.serve(server)


if __name__ == "__main__":
    main()
