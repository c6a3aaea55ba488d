"""A fit across hosts, which are network namespaces on one bridge. Needs root and iproute2."""

import json
import math
import os
import shlex
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

import prewhiten
from oracles import relative_error, speckle

pytestmark = pytest.mark.hosts

TOLERANCE = 1e-10
READ_NOISE = 2.0
CASES, FRAMES, IMAGE = 400, 12, (32, 32)
STORED = np.dtype(np.float32)
METHODS = ["factored", "blocks"]
HOSTS = 5  # the fewest ranks whose master only deals; most tests use three
LINK = "eth0"
TIMEOUT = 120  # seconds


def ip(*arguments):
    return subprocess.check_output(["ip", *arguments], text=True, timeout=TIMEOUT)


def send_signal(processes, number):
    for pid in processes:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@dataclass(frozen=True)
class Host:
    namespace: str
    address: str

    def processes(self):
        return [int(pid) for pid in ip("netns", "pids", self.namespace).split()]

    def traffic(self):
        """The bytes that its link has received and sent, headers included."""
        (link,) = json.loads(ip("-netns", self.namespace, "-json", "-stats", "link", "show", LINK))
        return [link["stats64"][way]["bytes"] for way in ("rx", "tx")]


@dataclass(frozen=True)
class Cluster:
    """Hosts in the order of their ranks, and a script that stands in for ssh between them."""

    hosts: list[Host]
    remote_shell: Path

    def run(self, *arguments, ranks=3):
        """Run Python on the first hosts, one rank on each, and return what was printed."""
        command = [Path(sys.executable).with_name("mpiexec"), "-iface", LINK]
        command += ["-launcher", "rsh", "-launcher-exec", self.remote_shell]
        command += ["-hosts", ",".join(host.address for host in self.hosts)]
        command += ["-n", ranks, sys.executable, *arguments]
        # Left to choose, the library would find that the hosts can share memory.
        tcp = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": LINK}
        try:
            process = subprocess.run(
                [self.remote_shell, self.hosts[0].address, shlex.join(map(str, command))],
                env=os.environ | tcp,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=TIMEOUT,
                check=False,
            )
        finally:
            for host in self.hosts:
                send_signal(host.processes(), signal.SIGKILL)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout


@contextmanager
def namespace(role):
    name = f"prewhiten-{os.getpid()}-{role}"
    ip("netns", "add", name)
    try:
        yield name
    finally:
        ip("netns", "delete", name)


def connect(host, switch, port):
    inside = ("-netns", host.namespace)
    ip(*inside, "link", "add", LINK, "type", "veth", "peer", "name", port, "netns", switch)
    ip(*inside, "address", "add", f"{host.address}/24", "dev", LINK)
    ip(*inside, "link", "set", LINK, "up")
    ip(*inside, "link", "set", "lo", "up")
    ip("-netns", switch, "link", "set", port, "master", "br0", "up")


@pytest.fixture(scope="module")
def hosts():
    """The bridge has a namespace too, so that nothing joins the hosts to the machine's network."""
    with ExitStack() as stack:
        switch = stack.enter_context(namespace("switch"))
        ip("-netns", switch, "link", "add", "name", "br0", "up", "type", "bridge")
        numbers = range(1, HOSTS + 1)
        made = [Host(stack.enter_context(namespace(n)), f"10.0.0.{n}") for n in numbers]
        for number, host in enumerate(made):
            connect(host, switch, f"port{number}")
        yield made


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The files of the cases without and with a signal, in a folder of their own."""
    folder = tmp_path_factory.mktemp("inputs")
    rng = np.random.default_rng(2009)
    absent = speckle(rng, CASES, (FRAMES, *IMAGE))
    present = absent + rng.uniform(size=absent.shape[1:])
    paths = folder / "absent.npy", folder / "present.npy"
    for path, cases in zip(paths, (absent, present), strict=True):
        np.save(path, cases.astype(STORED))
    return paths


@pytest.fixture(scope="module")
def cluster(hosts, inputs, tmp_path_factory):
    """Each host has its own name and mounts, and on a worker the folder of inputs is empty."""
    master, *workers = hosts
    hide = f"mount -t tmpfs empty {shlex.quote(str(inputs[0].parent))}"
    logins = [(master, "true"), *((worker, hide) for worker in workers)]
    lines = ["#!/bin/sh", "host=$1", "shift", "case $host in"]
    for host, setup in logins:
        login = shlex.quote(f'hostname {host.address} && {setup} && eval "$*"')
        enter = f"ip netns exec {host.namespace} unshare --mount --uts"
        lines.append(f'{host.address}) exec {enter} sh -c {login} sh "$@" ;;')
    script = tmp_path_factory.mktemp("bin") / "remote-shell"
    script.write_text("\n".join([*lines, "esac", "exit 255", ""]))
    script.chmod(0o755)
    return Cluster(hosts, script)


@pytest.fixture(scope="module")
def serial_template(inputs):
    return prewhiten.fit(*inputs, read_noise=READ_NOISE).template


@pytest.fixture
def fit(cluster, inputs, serial_template, tmp_path):
    """Fit on the cluster, compare with the serial template, and return the command's summary."""

    def run(*options, ranks=3):
        output = tmp_path / "observer.npz"
        command = ["fit", *inputs, "--read-noise", READ_NOISE, "--threads", 1, "-o", output]
        printed = cluster.run("-m", "prewhiten", *command, "--json", *options, ranks=ranks)
        assert relative_error(prewhiten.load(output).template, serial_template) < TOLERANCE
        return json.loads(printed)

    return run


@contextmanager
def slowed(host, stopped=0.3, running=0.01):
    """Stop and continue the host's processes, from when its first block of cases arrives."""
    finished, (before, _) = threading.Event(), host.traffic()

    def throttle():
        # Any earlier, it would only delay the start of MPI, for which every rank waits.
        while host.traffic()[0] < before + 100_000 and not finished.wait(running):
            pass
        processes = host.processes()
        while not finished.wait(running):
            send_signal(processes, signal.SIGSTOP)
            finished.wait(stopped)
            send_signal(processes, signal.SIGCONT)

    with ThreadPoolExecutor(1) as pool:
        throttling = pool.submit(throttle)
        try:
            yield
        finally:
            finished.set()
        throttling.result()


def test_only_the_master_sees_the_files(cluster, inputs):
    script = """
        import json, os, sys
        from mpi4py import MPI
        views = MPI.COMM_WORLD.gather([MPI.Get_processor_name(), sorted(os.listdir(sys.argv[1]))])
        if views:
            print(json.dumps(views))
    """
    views = json.loads(cluster.run("-c", dedent(script), inputs[0].parent))
    names, listings = zip(*views, strict=True)
    assert list(names) == [host.address for host in cluster.hosts[:3]]
    assert listings == ([path.name for path in inputs], [], [])


@pytest.mark.parametrize("method", METHODS)
def test_three_hosts_agree_with_one(fit, method):
    tasks = fit("--method", method)["tasks"]
    assert len(tasks) == 3
    assert all(tasks)


@pytest.mark.parametrize(("method", "ranks"), [("blocks", 3), ("factored", HOSTS)])
def test_a_slow_worker_gets_fewer_tasks(fit, hosts, method, ranks):
    """A master that computes would take nearly all of the factored method's short tasks."""
    with slowed(hosts[1]):
        _, slow, *others = fit("--method", method, ranks=ranks)["tasks"]
    assert 2 * slow <= np.mean(others)


@pytest.mark.parametrize("method", METHODS)
def test_the_bytes_sent_agree_with_the_model(fit, hosts, method):
    """The model is a floor: it omits headers, vectors, and the exchanges inside MPI's reduction."""
    before = np.array([host.traffic() for host in hosts])
    master_tasks, *worker_tasks = fit("--method", method, ranks=HOSTS)["tasks"]
    _, sent = np.transpose([host.traffic() for host in hosts] - before)
    assert master_tasks == 0

    ensemble = CASES * FRAMES * math.prod(IMAGE) * STORED.itemsize
    matrix = CASES**2 * np.dtype(np.float64).itemsize
    dealt, reduced = 2 * ensemble, len(worker_tasks) * matrix
    if method == "blocks":
        # Whoever has a frame needs every absent case, and the two triangular factors of Q.
        dealt += np.count_nonzero(worker_tasks) * (ensemble + 2 * matrix)
    assert dealt <= sent[0] <= 1.1 * dealt
    assert reduced <= sent[1:].sum() <= 1.5 * reduced
