"""mrjob's example jobs on `-r hadoop`."""

import re
import subprocess
import sys
from pathlib import Path

import mrjob.examples
import pytest
from servers import Hdfs

DOCUMENTS = Path(mrjob.examples.__file__).parent / "docs-to-classify"
POEMS = sorted(str(path) for path in DOCUMENTS.glob("the_*-milne-*.txt"))


def run(example: str, runner: str, *args: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", f"mrjob.examples.{example}", "--no-conf", "-r", runner]
    if runner == "hadoop":
        command += ["--hadoop-streaming-jar", "hadoop-streaming.jar"]
        command += ["--hadoop-tmp-dir", (Path.cwd() / "store").as_uri()]
    return subprocess.run([*command, *args], capture_output=True, text=True, timeout=120)


def records(job: subprocess.CompletedProcess[str]) -> list[str]:
    """Under Hadoop, but not inline, a line that is only a value ends in a tab."""
    assert job.returncode == 0, job.stderr
    return sorted(line.removesuffix("\t") for line in job.stdout.splitlines())


def counters(job: subprocess.CompletedProcess[str], group: str) -> list[str]:
    """The lines that mrjob prints under `group`, for all steps."""
    return re.findall(rf"^\t{group}\n((?:\t\t.*\n)+)", job.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    "example",
    [
        pytest.param("mr_word_freq_count", id="combiner"),
        pytest.param("mr_most_used_word", id="two steps and a shipped file"),
        pytest.param("mr_next_word_stats", id="SORT_VALUES"),
    ],
)
def test_output_is_the_inline_runners(example: str) -> None:
    expected = records(run(example, "inline", *POEMS))
    assert expected
    assert records(run(example, "hadoop", "-D", "mapreduce.job.reduces=2", *POEMS)) == expected
    assert not any(Path("store").iterdir())


def test_the_default_temporary_folder_is_on_hdfs(hdfs: Hdfs) -> None:
    expected = records(run("mr_most_used_word", "inline", *POEMS))
    command = [sys.executable, "-m", "mrjob.examples.mr_most_used_word", "--no-conf", "-rhadoop"]
    command += ["--hadoop-streaming-jar", "hadoop-streaming.jar", *POEMS]
    job = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert records(job) == expected
    folder = re.search(r"Removing HDFS temp directory (hdfs:///user/\S+?)\.\.\.", job.stderr)
    assert folder, job.stderr
    listing = subprocess.run(["hadoop", "fs", "-ls", folder[1]], capture_output=True, text=True)
    assert listing.stderr == f"ls: `{folder[1]}': No such file or directory\n"


def test_a_jobs_own_counters_are_the_inline_runners() -> None:
    args = ["--max-ngram-size=1", "--min-df=1", "--max-df=1", *POEMS]
    inline, howdah = (run("mr_text_classifier", runner, *args) for runner in ["inline", "hadoop"])
    assert howdah.returncode == 0, howdah.stderr
    assert counters(inline, "Exceeded max df"), inline.stderr
    assert counters(howdah, "Exceeded max df") == counters(inline, "Exceeded max df")


def test_mrjob_reads_the_id_progress_and_counters() -> None:
    from mrjob.examples.mr_wc import MRWordCountUtility

    Path("in").write_text("one two\nthree\n")
    args = ["--no-conf", "-r", "hadoop", "--hadoop-streaming-jar", "hadoop-streaming.jar"]
    args += ["--hadoop-tmp-dir", Path("store").absolute().as_uri(), Path("in").absolute().as_uri()]
    job = MRWordCountUtility(args)
    with job.make_runner() as runner:
        runner.run()
        assert dict(job.parse_output(runner.cat_output())) == {"chars": 14, "lines": 2, "words": 3}
        assert runner.counters()[0]["Map-Reduce Framework"]["Map input records"] == 2
        # mrjob has no public way to the rest of what it parsed.
        step = runner._log_interpretations[0]["step"]
    assert re.fullmatch(r"job_\d+_\d{4}", step["job_id"])
    assert (step["progress"]["map"], step["progress"]["reduce"]) == (100, 100)


def test_mrjob_names_the_cause_of_a_failure() -> None:
    job = run("mr_boom", "hadoop", "-D", "mapreduce.map.maxattempts=1", POEMS[0])
    assert job.returncode == 1
    assert "Exception: BOOM" in job.stderr.partition("Probable cause of failure:")[2], job.stderr
    assert "Step 1 of 1 failed" in job.stderr
