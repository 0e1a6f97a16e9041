"""Reads and manages objects on a real S3 server."""

import hashlib
import random
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import HOWDAH, PATIENCE, Processes, contents, run, wait_until
from servers import S3

MIB = 1 << 20
SMALL_PARTS = ["-D", "fs.s3a.multipart.size=5M"]


def fs(*words: str, stdin: bytes = b"") -> bytes:
    command = [HOWDAH, "fs", *words]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=PATIENCE, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*words: str) -> str:
    """What a command that must fail within a minute says."""
    done = subprocess.run([HOWDAH, *words], capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode in (1, 2), done.stderr
    return done.stdout + done.stderr


def names(folder: str) -> list[str]:
    rows = fs("-ls", "-C", folder).decode().splitlines()
    return [row.removeprefix(f"{folder}/") for row in rows]


def copy_job(source: str, *options: str, mapper: str = "cat") -> list[str]:
    """A job whose parts in `out`, joined, are its input."""
    paths = ["-input", source, "-output", "out"]
    return ["streaming", *options, *paths, "-mapper", mapper, "-numReduceTasks", "0"]


def output() -> bytes:
    return b"".join(data for _, data in sorted(contents("out").items()))


def rows(count: int) -> bytes:
    return b"".join(b"%d\t%090d\n" % (n, n) for n in range(count))


def digest(data: bytes) -> str:
    """Stands for much data in an assertion, which would otherwise print it."""
    return hashlib.sha256(data).hexdigest()


def test_a_listing_goes_past_a_page(s3: S3, s3_folder: str) -> None:
    keys = [f"{n:04} +" for n in range(1010)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: s3.put(f"{s3_folder}/{key}", b"x"), keys))
    s3.put(f"{s3_folder}/last/inner", b"x")
    assert names(s3_folder) == [*keys, "last"]
    fs("-rm", "-r", s3_folder)
    assert s3.contents(s3_folder) == {}


def test_odd_names_are_kept(s3: S3, s3_folder: str) -> None:
    odd = sorted([" a b ", "100%", "a%20b", "a+b", "a,b", "été", "q?x=1&y#z", "<a>'\"", "~;:@$"])
    files = {name: f"name\t{name}\n".encode() for name in odd}
    for name, data in files.items():
        s3.put(f"{s3_folder}/a é+%/{name}", data)
    assert names(f"{s3_folder}/a é+%") == odd
    run(HOWDAH, *copy_job(f"{s3_folder}/a é+%"))
    assert sorted(output().splitlines(keepends=True)) == sorted(files.values())
    fs("-mv", f"{s3_folder}/a é+%", f"{s3_folder}/moved +")
    assert s3.contents(s3_folder) == {f"moved +/{name}": data for name, data in files.items()}


def test_markers_are_folders(s3: S3, s3_folder: str) -> None:
    for key, data in {"in/": b"", "in/a": b"a\t1\n", "in/none": b"", "empty/": b""}.items():
        s3.put(f"{s3_folder}/{key}", data)
    assert names(s3_folder) == ["empty", "in"]
    assert names(f"{s3_folder}/empty") == []
    assert fs("-stat", "%F", f"{s3_folder}/empty") == b"directory\n"
    run(HOWDAH, *copy_job(f"{s3_folder}/in"))
    assert output() == b"a\t1\n"
    assert "not empty" in refusal("fs", "-rmdir", f"{s3_folder}/in")
    fs("-rmdir", f"{s3_folder}/empty")
    assert names(s3_folder) == ["in"]


@pytest.mark.parametrize("scheme", ["s3", "s3a", "s3n"])
def test_the_verbs_work(s3: S3, s3_folder: str, scheme: str) -> None:
    top = scheme + s3_folder.removeprefix("s3")
    fs("-mkdir", "-p", f"{top}/a/b")
    fs("-test", "-d", f"{top}/a/b")
    fs("-put", "-", f"{top}/a/one", stdin=b"old\n")
    assert "exists" in refusal("fs", "-put", __file__, f"{top}/a/one")
    fs("-put", "-f", "-", f"{top}/a/one", stdin=b"new\n")
    fs("-touchz", f"{top}/a/none")
    fs("-cp", f"{top}/a", f"{top}/c")
    fs("-mv", f"{top}/c", f"{top}/d")
    assert names(top) == ["a", "d"]
    assert names(f"{top}/d") == ["b", "none", "one"]
    assert fs("-cat", f"{top}/*/*one") == b"new\nnew\n"
    assert fs("-tail", f"{top}/d/one") == b"new\n"
    assert fs("-du", "-s", top).split()[0] == b"8"
    fs("-get", f"{top}/d", "got")
    assert Path("got/one").read_bytes() == b"new\n"
    for verb in (["-appendToFile", __file__], ["-chmod", "600"]):
        assert f"{top}/a/one" in refusal("fs", *verb, f"{top}/a/one")
    fs("-rm", "-r", top)
    assert s3.contents(s3_folder) == {}
    assert "No such file" in refusal("fs", "-ls", f"{top}/a/one")


def test_a_large_file_goes_in_parts(s3: S3, s3_folder: str) -> None:
    data = random.Random(1).randbytes(45 * MIB)
    fs(*SMALL_PARTS, "-put", "-", f"{s3_folder}/a", stdin=data)
    fs(*SMALL_PARTS, "-mv", f"{s3_folder}/a", f"{s3_folder}/b")
    assert {key: digest(data) for key, data in s3.contents(s3_folder).items()} == {
        "b": digest(data)
    }
    assert digest(fs("-cat", f"{s3_folder}/b")) == digest(data)
    assert s3.open_uploads(s3_folder) == []


def test_a_put_that_loses_a_race_is_aborted(s3: S3, s3_folder: str) -> None:
    command = [HOWDAH, "fs", *SMALL_PARTS, "-put", "-", f"{s3_folder}/a"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as put:
        put.stdin.write(bytes(6 * MIB))
        wait_until("an upload", lambda: s3.open_uploads(s3_folder) != [])
        s3.put(f"{s3_folder}/a", b"first")
        _, said = put.communicate(timeout=PATIENCE)
    assert put.returncode == 1, said
    assert s3.contents(s3_folder) == {"a": b"first"}
    assert s3.open_uploads(s3_folder) == []


def test_records_cross_splits_and_ranges(s3: S3, s3_folder: str) -> None:
    data = rows(20_000) + b"long\t" + b"x" * 700_000 + b"\n" + rows(20_000)
    s3.put(f"{s3_folder}/a", data)
    run(HOWDAH, *copy_job(s3_folder, "-D", "fs.s3a.block.size=1M", "--memory", "32M"))
    assert len(list(Path("out").glob("part-*"))) == 5
    assert digest(output()) == digest(data)


def test_a_file_that_changes_is_not_mixed(s3: S3, s3_folder: str) -> None:
    s3.put(f"{s3_folder}/a", b"1" * 8 * MIB)
    command = [HOWDAH, "fs", "-cat", f"{s3_folder}/a"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as cat:
        cat.stdout.read(1)
        s3.put(f"{s3_folder}/a", b"2" * 8 * MIB)
        rest, said = cat.communicate(timeout=PATIENCE)
    assert (cat.returncode, rest.count(b"2")) == (1, 0)
    assert b"has changed" in said


def test_encryption_is_asked_for_or_refused(s3: S3, s3_folder: str) -> None:
    setting = f"fs.s3a.bucket.{s3.bucket}.encryption.algorithm"
    fs("-D", f"{setting}=AES256", "-put", "-", f"{s3_folder}/a", stdin=b"a")
    head = s3.client.head_object(Bucket=s3.bucket, Key=s3.key(f"{s3_folder}/a"))
    assert head["ServerSideEncryption"] == "AES256"
    said = refusal("fs", "-D", f"{setting}=CSE-KMS", "-touchz", f"{s3_folder}/b")
    assert "encryption.algorithm" in said
    assert names(s3_folder) == ["a"]


def test_failures_are_named(s3: S3, s3_folder: str) -> None:
    for words in (["fs", "-cat", "s3://absent/a"], copy_job("s3://absent/a")):
        said = refusal(*words)
        assert "s3://absent" in said
        assert "NoSuchBucket" in said
    secret = f"fs.s3a.secret.key={s3.env['AWS_SECRET_ACCESS_KEY']}"
    reader = ["-D", "fs.s3a.access.key=howdah-test-reader", "-D", secret]
    said = refusal("fs", *reader, "-put", __file__, f"{s3_folder}/a")
    assert s3_folder in said
    assert "AccessDenied" in said
    anonymous = "fs.s3a.aws.credentials.provider=AnonymousAWSCredentialsProvider"
    assert "AccessDenied" in refusal("fs", "-D", anonymous, "-ls", s3_folder)


def test_no_secret_is_shown_or_kept(s3: S3, s3_folder: str, hadoop_home: Path) -> None:
    s3.put(f"{s3_folder}/a", b"a\t1\n")
    secret = s3.env["AWS_SECRET_ACCESS_KEY"]
    keys = ["-D", f"fs.s3a.access.key={s3.env['AWS_ACCESS_KEY_ID']}", "-D"]
    said = refusal(*copy_job(s3_folder, *keys, f"fs.s3a.secret.key={secret}-wrong"))
    assert "SignatureDoesNotMatch" in said
    said += refusal(*copy_job(f"s3://id:{secret}@{s3.bucket}/a"))
    said += refusal("fs", "-ls", f"s3://id:{secret}/more@{s3.bucket}/a")
    said += refusal(*copy_job(s3_folder, *keys, f"fs.s3a.secret.key={secret}", mapper="false"))
    said += run(HOWDAH, *copy_job(s3_folder, *keys, f"fs.s3a.secret.key={secret}"))
    assert secret not in said
    history = [path for path in (hadoop_home / "state").rglob("*") if path.is_file()]
    assert history
    assert [path for path in history if secret.encode() in path.read_bytes()] == []


@pytest.mark.usefixtures("s3")
def test_an_unreachable_server_is_named(s3_folder: str) -> None:
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        endpoints = [f"http://127.0.0.1:{end.getsockname()[1]}" for end in (closed, silent)]
        jobs = [copy_job(s3_folder, "-D", f"fs.s3a.endpoint={url}") for url in endpoints]
        with ThreadPoolExecutor() as pool:
            answers = list(pool.map(lambda job: refusal(*job), jobs))
    for endpoint, said in zip(endpoints, answers, strict=True):
        assert f"no answer from {endpoint}" in said
    assert not Path("out").exists()


def test_a_read_outlasts_a_restart(own_s3: S3, processes: Processes) -> None:
    data = rows(200_000)
    source = f"s3://{own_s3.bucket}/in"
    own_s3.put(source, data)
    here = Path.cwd()
    script = f"touch {here}/started; until [ -e {here}/down ]; do sleep 0.1; done; exec cat"
    options = ["--memory", "32M", "-D", "mapreduce.map.maxattempts=1"]
    job = processes.start(HOWDAH, *copy_job(source, *options, mapper=f"sh -c '{script}'"))
    wait_until("the mapper", Path("started").exists)
    with own_s3.killed():
        Path("down").touch()
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(2)
    assert job.wait(PATIENCE) == 0
    assert digest(output()) == digest(data)
