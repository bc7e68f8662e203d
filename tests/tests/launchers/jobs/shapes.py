"""What the stand-ins for vLLM and SGLang share: spawned processes with titles, and ZeroMQ over Unix sockets."""

import multiprocessing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import zmq


def spawn(target: Callable[..., None], *arguments: object, daemon: bool = True) -> multiprocessing.process.BaseProcess:
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments, daemon=daemon)
    process.start()
    return process


def bound(kind: int, name: str) -> Any:
    socket: Any = zmq.Context.instance().socket(kind)
    socket.bind(f"ipc://{Path.home() / name}")
    return socket


def connected(kind: int, name: str) -> Any:
    socket: Any = zmq.Context.instance().socket(kind)
    socket.connect(f"ipc://{Path.home() / name}")
    return socket
