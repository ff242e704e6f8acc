"""A Ray cluster and an S3 server on this machine, for tests and benchmarks. Run them under `.ci/loopback`."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import ray
from ray.cluster_utils import Cluster

S3_PORT = 9000
S3_KEY, S3_SECRET = "test-key", "test-secret-of-this-cluster"


def require_loopback() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError("this starts servers that must not reach the network: run it under .ci/loopback")


class Nodes:
    """A head that runs no tasks, and workers of one core each."""

    def __init__(self, memory: int, store: int) -> None:
        require_loopback()
        self._node = {"node_ip_address": "127.0.0.1", "include_dashboard": False}
        self._worker = {"num_cpus": 1, "memory": memory, "object_store_memory": store}
        # A killed node is missed after 2 seconds, and not 30.
        checks = {
            "health_check_initial_delay_ms": 0,
            "health_check_period_ms": 500,
            "health_check_failure_threshold": 4,
        }
        self.cluster = Cluster()
        # Results pass through the head's store, and Ray waits two seconds before it takes a block that does not fit.
        self.cluster.add_node(num_cpus=0, object_store_memory=store, _system_config=checks, **self._node)
        self.workers: list[Any] = []

    def add_worker(self) -> None:
        self.workers.append(self.cluster.add_node(**self._worker, **self._node))

    def kill_worker(self, node_id: str) -> None:
        [node] = [node for node in self.workers if node.node_id == node_id]
        self.workers.remove(node)
        self.cluster.remove_node(node, allow_graceful=False)


@contextmanager
def nodes(workers: int = 2, memory: int = 1 << 30, store: int = 256 << 20) -> Iterator[Nodes]:
    """The environment names the cluster while it runs. Each worker has so many bytes for its task and its blocks."""
    started = Nodes(memory, store)
    try:
        for _ in range(workers):
            started.add_worker()
        os.environ["RAY_ADDRESS"] = started.cluster.address
        yield started
    finally:
        os.environ.pop("RAY_ADDRESS", None)
        ray.shutdown()
        started.cluster.shutdown()


@contextmanager
def minio(folder: Path) -> Iterator[dict[str, str]]:
    """Serves each subfolder as a bucket, and gives the settings of a session that uses it."""
    require_loopback()
    quiet = {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
    environment = os.environ | quiet | {"MINIO_ROOT_USER": S3_KEY, "MINIO_ROOT_PASSWORD": S3_SECRET}
    command = [os.environ.get("MINIO", "minio"), "server", "--quiet", "--address", f"127.0.0.1:{S3_PORT}", str(folder)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while not is_ready():
                if server.poll() is not None:
                    raise RuntimeError("MinIO did not start")
                time.sleep(0.1)
            yield {
                "fs.s3a.endpoint": f"http://127.0.0.1:{S3_PORT}",
                "fs.s3a.access.key": S3_KEY,
                "fs.s3a.secret.key": S3_SECRET,
            }
        finally:
            server.terminate()


def is_ready() -> bool:
    try:
        with urlopen(f"http://127.0.0.1:{S3_PORT}/minio/health/cluster"):
            return True
    except OSError:
        return False
