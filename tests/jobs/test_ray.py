"""A real cluster of two nodes on loopback. The head has no cores, so all work crosses to a worker."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from workbench import PIXELS, save, write_patients

import foldwise
from foldwise import FoldwiseError

RAY = str(Path(sys.executable).with_name("ray"))
LOOPBACK = "127.0.0.2"  # Ray swaps 127.0.0.1 for the machine's outside address


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, home):
        # Without this file, Ray's head asks cloud metadata services where it runs, even with usage statistics off.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        self.home, self.port, self.nodes = home, free_port(), []
        self.address = f"{LOOPBACK}:{self.port}"
        self.environment = os.environ | {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "1000",
        }

    def start(self, *words):
        log = self.home / f"node{len(self.nodes)}.log"
        common = ("--block", "--node-ip-address", LOOPBACK, "--object-store-memory", "200000000", "--num-gpus", "0")
        own_home = {"HOME": str(self.home)} if "--head" in words else {}
        with log.open("w") as output:
            node = subprocess.Popen(
                [RAY, "start", *common, *words],
                env=self.environment | own_home | {"PYTHONUNBUFFERED": "1"},
                stdout=output,
                stderr=output,
            )
        self.nodes.append(node)
        wait_for(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node

    def start_worker(self):
        return self.start("--address", self.address, "--num-cpus", "1")

    def run(self, *words, cache):
        environment = self.environment | {"FOLDWISE_CACHE": str(cache)}
        return subprocess.Popen(
            [sys.executable, "-m", "foldwise", *map(str, words), "--ray", self.address], env=environment
        )


def kill(node):
    with suppress(psutil.NoSuchProcess):
        for process in (*psutil.Process(node.pid).children(recursive=True), node):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
    node.wait()


def wait_for(condition):
    for _ in range(12_000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:  # short, as Ray's socket paths must be
        cluster = Cluster(Path(home))
        try:
            cluster.start(
                "--head",
                "--port",
                str(cluster.port),
                "--num-cpus",
                "0",
                "--include-dashboard=false",
                "--temp-dir",
                home,
            )
            cluster.start_worker()
            yield cluster
        finally:
            for node in cluster.nodes:
                kill(node)


def is_working(node):
    with suppress(psutil.NoSuchProcess):
        return any("_work_here" in " ".join(it.cmdline()) for it in psutil.Process(node.pid).children(recursive=True))


def test_a_run_survives_a_killed_worker_and_equals_a_local_one(cluster, tmp_path):
    write_patients(tmp_path / "data", patients=20, each=2, sign=15)
    flags = ("--group-pattern", r"^p\d+", "--effort", "fast")
    run = cluster.run("run", tmp_path / "data", *flags, "--out", tmp_path / "spread", cache=tmp_path / "cache")
    try:
        worker = cluster.nodes[-1]
        wait_for(lambda: is_working(worker) or run.poll() is not None)
        kill(worker)
        assert run.poll() is None
        cluster.start_worker()
        assert run.wait(timeout=300) == 0
    finally:
        kill(run)
    local = foldwise.run(tmp_path / "data", out=tmp_path / "local", group_pattern=r"^p\d+", effort="fast")
    pd.testing.assert_frame_equal(foldwise.open_result(tmp_path / "spread").predictions, local.predictions, atol=1e-4)


def test_an_outliner_is_trained_on_the_cluster(cluster, tmp_path):
    random = np.random.default_rng(0)
    for at in range(10):
        inside = np.hypot(*(np.indices((32, 32)) - random.uniform(10, 22, (2, 1, 1)))) < 8
        save(tmp_path / "images" / f"{at}.png", 80 + 90 * inside + random.normal(0, 15, inside.shape))
        save(tmp_path / "masks" / f"{at}.png", 255 * inside)
    flags = ("--masks", tmp_path / "masks", "--backbone", "pixels", "--ratios", "7:3", "--no-pictures")
    run = cluster.run("run", tmp_path / "images", *flags, "--out", tmp_path / "spread", cache=tmp_path / "cache")
    try:
        assert run.wait(timeout=300) == 0
    finally:
        kill(run)
    assert foldwise.open_result(tmp_path / "spread").predictions["dice"].min() > 0.9


def test_networks_are_compared_alike_on_the_cluster(cluster, tmp_path):
    write_patients(tmp_path / "data", patients=20, each=2)
    flags = (
        "--group-pattern",
        r"^p\d+",
        "--backbone",
        "pixels",
        "--models",
        "probe,lenet",
        "--epochs",
        2,
        "--folds",
        2,
    )
    run = cluster.run("compare", tmp_path / "data", *flags, "--out", tmp_path / "spread", cache=tmp_path / "cache")
    try:
        assert run.wait(timeout=300) == 0
    finally:
        kill(run)
    local = foldwise.compare(
        tmp_path / "data",
        out=tmp_path / "local",
        group_pattern=r"^p\d+",
        models="probe,lenet",
        epochs=2,
        folds=2,
        **PIXELS,
    )
    pd.testing.assert_frame_equal(
        foldwise.open_result(tmp_path / "spread").table("scores"), local.table("scores"), atol=1e-3
    )


@contextmanager
def another_service():
    with socket.create_server((LOOPBACK, 0)) as listener:
        threading.Thread(target=lambda: listener.accept()[0].sendall(b"HTTP/1.1 400 Bad"), daemon=True).start()
        yield listener.getsockname()[1]


def test_an_address_without_a_cluster_gets_a_message(study, tmp_path):
    with another_service() as port:
        for address, said in (
            (f"{LOOPBACK}:{free_port()}", "no Ray cluster"),
            (f"{LOOPBACK}:{port}", "no Ray cluster"),
            ("auto", "HOST:PORT"),
        ):
            with pytest.raises(FoldwiseError, match=said):
                foldwise.run(study[0], out=tmp_path / "run", ray=address, **PIXELS)
    assert not (tmp_path / "run").exists()
