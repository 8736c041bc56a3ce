"""A real Valkey or Redis server on loopback, which keeps its data across a restart."""

import shutil
import socket
import subprocess

from tests.rig.proxy import eventually, free_port


class Store:
    program = shutil.which("valkey-server") or shutil.which("redis-server")

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", self.folder, "--appendonly", "yes"]
        self.process = subprocess.Popen([self.program, *options], stdout=subprocess.DEVNULL)
        eventually(self._answers, "the store to start")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "the store's server has ended"
        with socket.socket() as probe:
            listens = probe.connect_ex(("127.0.0.1", self.port)) == 0
            return listens and probe.send(b"PING\r\n") and b"PONG" in probe.recv(99)
