"""Clusters that need more than processes: a held port, a full disk and a cut cable."""

import fcntl
import json
import os
import socket
import subprocess
from pathlib import Path

from harness import (
    HOSTS,
    HOWDAH,
    ON_CLUSTER,
    PATIENCE,
    ROOT,
    Processes,
    Words,
    contents,
    needs,
    run,
    wait_for_trackers,
    wait_until,
    write_input,
)

GATED_TASK = ROOT / "crates/howdah-cli/tests/cluster/task.sh"


def test_a_new_job_waits_briefly_for_a_job_tracker_that_is_down(processes: Processes) -> None:
    job_tracker = processes.job_tracker()
    job_tracker.kill()
    job_tracker.wait()
    write_input(10)
    job: Words = [HOWDAH, "streaming", "-input", "in", "-mapper", "cat", "-output"]
    refused = subprocess.run(
        [*job, "out", *ON_CLUSTER], capture_output=True, text=True, timeout=PATIENCE, check=False
    )
    assert refused.returncode != 0 and "cannot reach the JobTracker" in refused.stderr

    # Holding the port shows that the first call was made, and went unanswered.
    host, port = json.loads(Path("state/cluster.json").read_text())["address"].split(":")
    with socket.create_server((host, int(port))) as listener:
        listener.settimeout(PATIENCE)
        client = processes.start(*job, "out", *ON_CLUSTER)
        listener.accept()[0].close()
    processes.job_tracker()
    processes.tracker(HOSTS[0])
    assert client.wait(PATIENCE) == 0
    run(*job, "expected")
    assert contents("out") == contents("expected")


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


def test_a_job_says_that_it_waits_for_a_tracker(processes: Processes) -> None:
    processes.job_tracker()
    write_input(10)
    job = ["streaming", "-input", "in", "-mapper", "cat", *ON_CLUSTER]
    assert "has no trackers" in run(HOWDAH, *job, "-output", "out", "-background")
    processes.tracker("ash")
    wait_until("the output", Path("out/_SUCCESS").exists)
    assert "has no trackers" not in run(HOWDAH, *job, "-output", "again")
