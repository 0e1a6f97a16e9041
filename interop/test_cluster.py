"""Clusters that need more than processes: a full disk, a cut cable, and a job's own binary."""

import fcntl
import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import pytest
from conftest import HOWDAH, ROOT

HOSTS = ("ash", "birch", "cedar")
GATED_TASK = ROOT / "crates/howdah-cli/tests/cluster/task.sh"
ON_CLUSTER = ["--cluster", "state/cluster.json"]
PATIENCE = 120

Words = Sequence[str | Path]


def needs(*command: str) -> pytest.MarkDecorator:
    """Skips a test where this command, which changes nothing outside itself, cannot run."""
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip")))
    works = tools and subprocess.run(command, capture_output=True, check=False).returncode == 0
    reason = f"needs root, util-linux and iproute2, to run `{' '.join(command)}`"
    return pytest.mark.skipif(not works, reason=reason)


def run(*words: str | Path) -> str:
    """What a command that must succeed prints, on either stream."""
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


class Processes(ExitStack):
    """Kills what it started when the test ends."""

    def start(self, *words: str | Path) -> subprocess.Popen[bytes]:
        process = self.enter_context(subprocess.Popen(words, stdin=subprocess.DEVNULL))
        self.callback(process.kill)
        return process

    def network(self) -> tuple[str, list[str]]:
        """A new network namespace: its owner's pid, and the words that run a command in it."""
        pid = self.start("unshare", "--net", "sleep", "infinity").pid
        ours = os.readlink("/proc/self/ns/net")
        wait_until("a namespace", lambda: os.readlink(f"/proc/{pid}/ns/net") != ours)
        inside = ["nsenter", "--target", str(pid), "--net"]
        run(*inside, "ip", "link", "set", "lo", "up")
        return str(pid), inside

    def job_tracker(self, *options: str, inside: Words = ()) -> None:
        self.start(*inside, HOWDAH, "jobtracker", "--state", "state", *options)
        wait_until("cluster.json", Path("state/cluster.json").exists)

    def tracker(self, host: str, *options: str, inside: Words = ()) -> None:
        sizes = ["--slots", "1", "--memory", "512M"]
        names = ["--host", host, "--work", host]
        self.start(*inside, HOWDAH, "tasktracker", *ON_CLUSTER, *names, *sizes, *options)


@pytest.fixture
def processes() -> Iterator[Processes]:
    with Processes() as started:
        yield started


def wait_for_trackers(hosts: Sequence[str], inside: Words = ()) -> None:
    def listed() -> list[str]:
        rows = run(*inside, HOWDAH, "job", "trackers", *ON_CLUSTER).splitlines()[1:]
        return [row.split()[0] for row in rows]

    wait_until(f"the trackers to be {hosts}", lambda: listed() == list(hosts))


def write_input(lines: int) -> None:
    """Six files that share their keys, so that the order of the merge shows in the output."""
    Path("in").mkdir()
    for file in range(6):
        rows = (f"key{n * 7 % 61}\t{file} {n:090}\n" for n in range(lines))
        Path(f"in/{file}.txt").write_text("".join(rows))


def contents(folder: str) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@needs("unshare", "--mount", "mount", "-t", "tmpfs", "tmpfs", "/tmp")
def test_a_full_disk_on_one_tracker_costs_only_attempts(processes: Processes) -> None:
    processes.job_tracker()
    Path(HOSTS[0]).mkdir()
    mount = f'mount -t tmpfs -o size=256k,mode=700 tmpfs {HOSTS[0]} && exec "$@"'
    processes.tracker(HOSTS[0], inside=["unshare", "--mount", "sh", "-c", mount, "sh"])
    for host in HOSTS[1:]:
        processes.tracker(host)
    wait_for_trackers(HOSTS)

    write_input(20_000)
    job: Words = [HOWDAH, "streaming", "-input", "in", "-mapper", "cat", "-numReduceTasks", "3"]
    assert "No space left on device" in run(*job, "-output", "out", *ON_CLUSTER)
    run(*job, "-output", "expected")
    assert contents("out") == contents("expected")


@needs("unshare", "--net", "sh", "-c", "ip link add type bridge && ip link add type veth")
def test_a_tracker_cut_off_over_tls_is_replaced_and_joins_again(processes: Processes) -> None:
    _, hub = processes.network()
    run(*hub, "ip", "link", "add", "switch", "up", "type", "bridge")
    run(*hub, "ip", "address", "add", "10.0.0.1/24", "dev", "switch")
    expiry = "mapreduce.jobtracker.expire.trackers.interval=4000"
    processes.job_tracker("--listen", "10.0.0.1:7000", "-D", expiry, inside=hub)
    for number, host in enumerate(HOSTS, 2):
        pid, node = processes.network()
        run(*hub, "ip", "link", "add", host, "type", "veth", "peer", "name", "eth0", "netns", pid)
        run(*hub, "ip", "link", "set", host, "master", "switch", "up")
        run(*node, "ip", "address", "add", f"10.0.0.{number}/24", "dev", "eth0")
        run(*node, "ip", "link", "set", "eth0", "up")
        processes.tracker(host, "--listen", f"10.0.0.{number}:7001", inside=node)
    wait_for_trackers(HOSTS, hub)

    described = json.loads(Path("state/cluster.json").read_text())
    other = "0" * len(described["fingerprint"])
    Path("other.json").write_text(json.dumps(described | {"fingerprint": other}))
    Path("other.json").chmod(0o600)
    ask = [*hub, str(HOWDAH), "job", "list", "--cluster", "other.json"]
    refused = subprocess.run(ask, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert refused.returncode != 0 and "certificate" in refused.stderr

    write_input(1000)
    for folder in ("arrived", "gates"):
        Path("control", folder).mkdir(parents=True)
    job: list[str | Path] = [HOWDAH, "streaming", "-input", "in", "-numReduceTasks", "3"]
    job += ["-files", GATED_TASK, "-mapper", "cat", "-reducer", "sh task.sh"]
    job += ["-cmdenv", f"CONTROL={Path('control').resolve()}"]
    job += ["-D", "mapreduce.reduce.speculative=false"]

    def reduces() -> int:
        return len(os.listdir("control/arrived"))

    with open("control/gates/r", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        client = processes.start(*hub, *job, "-output", "out", *ON_CLUSTER)
        wait_until("a reducer on each tracker", lambda: reduces() >= len(HOSTS))
        # Packets now vanish without an answer, while the tracker can still write to the output.
        run(*hub, "ip", "link", "set", HOSTS[0], "nomaster")
    assert client.wait(PATIENCE) == 0
    assert reduces() > len(HOSTS)
    wait_for_trackers(HOSTS[1:], hub)
    run(*hub, "ip", "link", "set", HOSTS[0], "master", "switch")
    wait_for_trackers(HOSTS, hub)

    run(*job, "-output", "expected")
    assert contents("out") == contents("expected")


def test_a_rust_job_built_outside_the_workspace_uploads_itself(processes: Processes) -> None:
    Path("job/src").mkdir(parents=True)
    shutil.copy(ROOT / "crates/howdah/examples/wordcount.rs", "job/src/main.rs")
    # The workspace's versions, profile and target folder spare most of the build.
    shutil.copy(ROOT / "Cargo.lock", "job")
    workspace = (ROOT / "Cargo.toml").read_text()
    Path("job/Cargo.toml").write_text(
        '[package]\nname = "outside-job"\nedition = "2024"\n[workspace]\n'
        f"[dependencies]\nhowdah.path = {json.dumps(str(ROOT / 'crates/howdah'))}\n"
        + workspace[workspace.index("[profile.dev]") :]
    )
    build = ["cargo", "build", "--quiet", "--offline", "--target-dir", str(ROOT / "target")]
    subprocess.run(build, cwd="job", check=True)

    processes.job_tracker()
    for host in HOSTS:
        processes.tracker(host)
    wait_for_trackers(HOSTS)
    write_input(1000)
    job: list[str | Path] = [ROOT / "target/debug/outside-job", "-D", "mapreduce.job.reduces=3"]
    run(*job, *ON_CLUSTER, "in", "out")
    run(*job, "in", "expected")
    assert "SUCCEEDED" in run(HOWDAH, "job", "list", *ON_CLUSTER)
    assert contents("out") == contents("expected")
