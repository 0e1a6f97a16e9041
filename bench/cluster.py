"""A cluster on this machine, which runs while a workload is measured."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 30


class NoCluster(Exception):
    """The cluster did not start. The text is the end of its log."""


@dataclass(frozen=True)
class Cluster:
    """A JobTracker and one-slot TaskTrackers, which share `mib` of memory evenly."""

    trackers: int
    mib: int

    @contextmanager
    def running(self, scratch: Path) -> Iterator[Path]:
        """Gives its `cluster.json` once every tracker has joined."""
        howdah = os.environ["HOWDAH"]
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=scratch)))
            file, log = folder / "state/cluster.json", folder / "log"
            output = stack.enter_context(log.open("ab"))

            def start(*words: str) -> None:
                daemon = subprocess.Popen(
                    [howdah, *words], cwd=folder, stdout=output, stderr=output
                )
                stack.enter_context(daemon)
                stack.callback(daemon.kill)

            def wait_until(condition: Callable[[], bool]) -> None:
                deadline = time.monotonic() + PATIENCE_SECONDS
                while not condition():
                    if time.monotonic() > deadline:
                        raise NoCluster(log.read_text(errors="replace")[-1000:].strip())
                    time.sleep(0.05)

            def all_joined() -> bool:
                ask = [howdah, "job", "trackers", "--cluster", str(file)]
                listing = subprocess.run(ask, capture_output=True, check=False).stdout
                return len(listing.splitlines()) > self.trackers

            start("jobtracker", "--state", "state")
            wait_until(file.exists)
            sizes = ["--slots", "1", "--memory", f"{self.mib // self.trackers}M"]
            for name in (f"node{number}" for number in range(self.trackers)):
                start("tasktracker", "--cluster", str(file), "--work", name, "--host", name, *sizes)
            wait_until(all_joined)
            yield file
