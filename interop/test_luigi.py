"""Luigi's JobTask, with its targets on `hadoop fs`."""

import os
import re
import subprocess
from pathlib import Path

CONFIG = """
[hadoop]
streaming-jar = hadoop-streaming.jar

[retcode]
task_failed = 1
"""


def run(task: str) -> subprocess.CompletedProcess[str]:
    Path("luigi.cfg").write_text(CONFIG)
    Path("books").mkdir(exist_ok=True)
    Path("books/hamlet").write_text("to be or\nnot to be to\n")
    command = ["luigi", "--local-scheduler", "--module", "luigi_tasks", task]
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def test_a_chain_of_jobs_runs_once() -> None:
    first = run("Commonest")
    assert first.returncode == 0, first.stderr
    parts = list(Path("results/counts").glob("part-*"))
    assert len(parts) == 25
    counts = sorted(line for part in parts for line in part.read_text().splitlines())
    assert counts == ["be\t2", "not\t1", "or\t1", "to\t3"]
    assert Path("results/commonest/part-00000").read_text() == "3\tto\n"
    assert sorted(os.listdir("results")) == ["commonest", "counts"]
    assert len(re.findall(r"Running job: job_\d+_\d{4}", first.stderr)) == 2

    again = run("Commonest")
    assert again.returncode == 0, again.stderr
    assert "Did not run any tasks" in again.stderr


def test_a_failure_shows_its_cause_and_leaves_no_output() -> None:
    job = run("Broken")
    assert job.returncode == 1
    assert "ValueError: cannot read 'to be or'" in job.stderr, job.stderr
    assert not list(Path().glob("results/*"))
