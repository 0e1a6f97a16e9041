"""A cluster runs jobs while its processes are killed at random."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from harness import (
    HOSTS,
    HOWDAH,
    ON_CLUSTER,
    PATIENCE,
    Processes,
    Words,
    contents,
    run,
    size,
    status_bytes,
    wait_for_trackers,
    wait_until,
    write_input,
)

MIB = 1 << 20
SECONDS = size(20, 20 * 60)
JOB: Words = [HOWDAH, "streaming", "-input", "in", "-mapper", "cat", "-reducer", "cat"]
JOB = [*JOB, "-numReduceTasks", "3"]
# The kills are no task's fault, but a tracker cannot know that of a child.
JOB = [*JOB, "-D", "mapreduce.map.maxattempts=20", "-D", "mapreduce.reduce.maxattempts=20"]
# It is never killed, so that a leak has the whole run to show.
SURVIVOR = HOSTS[0]


def disk_bytes(folder: str) -> int:
    return int(run("du", "-sb", folder).split()[0])


def children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            found += map(int, listing.read_text().split())
    return found


class Cluster:
    def __init__(self, processes: Processes) -> None:
        self.processes = processes
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}
        for name in ("state", *HOSTS):
            self.start(name)
        wait_for_trackers(HOSTS)

    def start(self, name: str) -> None:
        expiry = "mapreduce.jobtracker.expire.trackers.interval=5000"
        self.daemons[name] = (
            self.processes.job_tracker("-D", expiry)
            if name == "state"
            else self.processes.tracker(name)
        )

    def harm(self, name: str, only_its_child: bool) -> None:
        daemon = self.daemons[name]
        assert daemon.poll() is None, f"{name} died by itself"
        if only_its_child:
            for child in children(daemon.pid)[:1]:
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)
        else:
            daemon.kill()
            daemon.wait()
            self.start(name)

    def at_rest(self) -> dict[str, tuple[int, int, int]]:
        """Each daemon's memory, open files and disk, once the jobs' files have gone."""
        wait_for_trackers(HOSTS)
        wait_until("the staging to go", lambda: not list(Path().glob(".howdah-*")))
        wait_until("the jobs' files to go", lambda: not list(Path().glob("*/jobs/job_*")))
        return {
            name: (
                status_bytes(daemon.pid, "RssAnon"),
                len(os.listdir(f"/proc/{daemon.pid}/fd")),
                disk_bytes(name),
            )
            for name, daemon in self.daemons.items()
        }


def soak(cluster: Cluster, seconds: float, victims: list[str], chance: random.Random) -> int:
    """Keeps three jobs running, and says how many have ended, each with the right bytes."""
    expected, ended, kills = contents("expected"), 0, 0
    end, next_kill = time.monotonic() + seconds, time.monotonic() + 1
    clients: dict[str, subprocess.Popen[bytes]] = {}
    while time.monotonic() < end or clients:
        assert time.monotonic() < end + PATIENCE, "a job hangs"
        for name in ("out0", "out1", "out2"):
            if name in clients and clients[name].poll() is not None:
                assert clients.pop(name).returncode == 0
                assert contents(name) == expected
                shutil.rmtree(name)
                ended += 1
            if name not in clients and time.monotonic() < end:
                clients[name] = cluster.processes.start(*JOB, "-output", name, *ON_CLUSTER)
        if next_kill < time.monotonic() < end:
            victim = chance.choice(victims)
            is_child = victim == SURVIVOR or (victim != "state" and chance.random() < 0.3)
            cluster.harm(victim, is_child)
            next_kill, kills = time.monotonic() + chance.uniform(0, size(3, 8)), kills + 1
        time.sleep(0.05)
    print(f"{ended} jobs, {kills} kills")
    return ended


def test_no_wrong_byte_and_no_growth(processes: Processes) -> None:
    write_input(size(2000, 20_000))
    run(*JOB, "-output", "expected")
    cluster, chance = Cluster(processes), random.Random(8)
    soak(cluster, SECONDS * 0.5, ["state", *HOSTS], chance)
    # From here on the JobTracker lives too.
    soak(cluster, SECONDS * 0.1, list(HOSTS), chance)
    before = cluster.at_rest()
    jobs = soak(cluster, SECONDS * 0.4, list(HOSTS), chance)
    after = cluster.at_rest()
    print(before, after, sep="\n")
    for name in ("state", SURVIVOR):
        memory, files, disk = (
            now - then for then, now in zip(before[name], after[name], strict=True)
        )
        # The journal keeps each job's history, up to its limit.
        history = jobs * 32 * 1024 + 4 * MIB if name == "state" else 0
        assert memory < 16 * MIB and files < 10 and disk < MIB + history, name
