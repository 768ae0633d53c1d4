"""A real Redis, a coordinator and workers, as processes that a test can kill and start again."""

import subprocess
from contextlib import ExitStack, contextmanager

import redis

from support.peers import accepts
from support.processes import PLUMEWATCH, ROOT, Service, free_port, wait_for

REDIS_PASSWORD = "p@ss/w#rd of redis"


class Process:
    def __init__(self, log, *command):
        self.log, self._command, self.process = log, list(map(str, command)), None

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, cwd=self.log.parent)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Redis(Process):
    """It saves nothing, so each start is empty."""

    def __init__(self, folder, *options, password=REDIS_PASSWORD, port_option="--port"):
        self.port = free_port()
        self.settings = {"url": f"redis://127.0.0.1:{self.port}", "password": REDIS_PASSWORD}
        options = "--bind", "127.0.0.1", "--save", "", "--requirepass", password, *options, port_option, self.port
        super().__init__(folder / "redis.log", ROOT / ".tools/bin/redis-server", *options)

    def start(self):
        super().start()
        wait_for(lambda: accepts(self.port))

    def client(self):
        return redis.Redis("127.0.0.1", self.port, password=REDIS_PASSWORD)


def worker(service, name, *options):
    log = service.config.with_name(f"{name}.log")
    return Process(log, PLUMEWATCH, "worker", service.config, "--name", name, *options)


@contextmanager
def cluster(folder, cameras, workers, **settings):
    """Gives the coordinator, Redis, and the workers by name."""
    with ExitStack() as running:
        server = running.enter_context(Redis(folder))
        service = running.enter_context(Service(folder, cameras, cluster=server.settings, **settings))
        yield service, server, {name: running.enter_context(worker(service, name)) for name in workers}
