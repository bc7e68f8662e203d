"""An API process in front of a tokeniser and two model workers. None has a title or a rank variable."""

import itertools
import multiprocessing
from collections.abc import Callable
from http.server import HTTPServer
from multiprocessing.connection import Connection
from typing import Any

import embedding
import serving
import truth


def work(load: Callable[[], Callable[[Any], Any]], part: str, device: int | None, api: Connection) -> None:
    answer = load()
    truth.report(part, device=device)
    while True:
        api.send(answer(api.recv()))


def start(load: Callable[[], Callable[[Any], Any]], part: str, device: int | None = None) -> Callable[[Any], Any]:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=work, args=(load, part, device, theirs), daemon=True).start()

    def ask(question: Any) -> Any:
        ours.send(question)
        return ours.recv()

    return ask


def main() -> None:
    tokenise = start(embedding.load_tokeniser, "frontend")
    workers = itertools.cycle([start(embedding.load_model, "rank", device) for device in (2, 3)])
    server = serving.listen(HTTPServer, lambda text: next(workers)(tokenise(text)))
    truth.report("frontend")
    serving.serve(server)


if __name__ == "__main__":
    main()
