"""Files pass between Apache Hadoop and Howdah. A JVM is slow to start, so each does many files."""

import subprocess
from pathlib import Path

import pytest
from harness import HOWDAH, ROOT

HADOOP = ROOT / "tools/hadoop/hadoop"
CODECS = {"Default": ".deflate", "Gzip": ".gz", "BZip2": ".bz2", "Snappy": ".snappy", "Lz4": ".lz4"}
MODES = ["NONE", *(f"{mode}-{codec}" for mode in ["RECORD", "BLOCK"] for codec in CODECS)]
TYPES = ["int-long", "vint-vlong", "byte-short", "float-double", "boolean-null", "bytes-bytes"]
LINES = [f"lines-{codec}{extension}" for codec, extension in CODECS.items()]
FILES = MODES + TYPES + LINES
RECORDS = 600

COMPRESS = "-Dmapreduce.output.fileoutputformat.compress"
SMALL_SPLITS = "-Dfs.local.block.size=70000"
AS_SEQUENCE = ["-outputformat", "org.apache.hadoop.mapred.SequenceFileOutputFormat"]

Texts = dict[str, list[bytes]]


def run(*command: str | Path, cwd: Path | None = None, stdin: bytes = b"") -> bytes:
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def copy(source: Path, output: Path, *options: str) -> list[Path]:
    """Passes records through a job of Howdah's, and gives its parts."""
    identity = ["-mapper", "org.apache.hadoop.mapred.lib.IdentityMapper", "-numReduceTasks", "0"]
    reader = "KeyValueText" if source.suffix else "SequenceFile"
    paths = ["-input", source, "-output", output, "-inputformat", f"{reader}InputFormat"]
    run(HOWDAH, "streaming", *options, *identity, *paths)
    return sorted(output.glob("part-*"))


def lines(parts: list[Path]) -> list[bytes]:
    return b"".join(part.read_bytes() for part in parts).splitlines()


def hadoop_text(files: dict[str, Path], folder: Path) -> Texts:
    """The lines that Hadoop's `fs -text` prints for each file."""
    divider = folder / "divider"
    divider.write_text("==== end of a file ====\n")
    text = run(HADOOP, "fs", "-text", *(path for f in files.values() for path in [f, divider]))
    texts = text.split(divider.read_bytes())[:-1]
    return {name: text.splitlines() for name, text in zip(files, texts, strict=True)}


def compression(name: str) -> list[str]:
    """The options that compress as the file of this name is compressed."""
    mode, _, codec = Path(name).stem.partition("-")
    if codec not in [*CODECS, "ZStandard"]:
        return []
    options = [f"{COMPRESS}=true", f"{COMPRESS}.codec=org.apache.hadoop.io.compress.{codec}Codec"]
    if mode != "lines":
        options += [f"{COMPRESS}.type={mode}", "-Dio.seqfile.compress.blocksize=50000"]
    return options


def header(file: Path) -> bytes:
    """A SequenceFile's version, classes, mode and codec: all that precedes its metadata."""
    data = file.read_bytes()
    end = 4
    for _ in ["key class", "value class"]:
        end += 1 + data[end]
    is_compressed = data[end]
    end += 2
    return data[: end + 1 + data[end] if is_compressed else end]


@pytest.fixture(scope="module")
def originals(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of the files that Hadoop wrote."""
    folder = tmp_path_factory.mktemp("originals")
    run(HADOOP, ROOT / "interop/WriteFiles.java", *CODECS, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def expected(originals: Path) -> Texts:
    texts = hadoop_text({name: originals / name for name in FILES}, originals)
    assert {len(text) for text in texts.values()} == {RECORDS}
    return texts


@pytest.fixture(scope="module")
def copies(originals: Path, tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    """Each original, written again by Howdah in the same format."""
    folder = tmp_path_factory.mktemp("copies")
    parts = {}
    for name in FILES:
        options = compression(name) + ([] if name in LINES else AS_SEQUENCE)
        [parts[name]] = copy(originals / name, folder / name, *options, "-Dmapreduce.job.maps=1")
    return parts


@pytest.fixture(scope="module")
def read_back(copies: dict[str, Path], tmp_path_factory: pytest.TempPathFactory) -> Texts:
    return hadoop_text(copies, tmp_path_factory.mktemp("read"))


@pytest.mark.parametrize("name", FILES)
def test_howdah_prints_hadoops_file(name: str, originals: Path, expected: Texts) -> None:
    assert run(HOWDAH, "fs", "-text", originals / name).splitlines() == expected[name]


@pytest.mark.parametrize("name", MODES + LINES)
def test_howdah_reads_hadoops_file_in_splits(name: str, originals: Path, expected: Texts) -> None:
    parts = copy(originals / name, Path("out"), SMALL_SPLITS)
    assert lines(parts) == expected[name]
    assert (len(parts) > 1) == (name in MODES or name.endswith(".bz2"))


@pytest.mark.parametrize("name", FILES)
def test_hadoop_reads_howdahs_file(
    name: str, originals: Path, copies: dict[str, Path], expected: Texts, read_back: Texts
) -> None:
    assert read_back[name] == expected[name]
    assert copies[name].suffix == Path(name).suffix
    if name not in LINES:
        assert header(copies[name]) == header(originals / name)


def test_zstd_files_pass_between_howdah_and_the_zstd_program(expected: Texts) -> None:
    text = b"\n".join(expected["NONE"]) + b"\n"
    Path("in.zst").write_bytes(run("zstd", stdin=text))
    [part] = copy(Path("in.zst"), Path("out"), *compression("lines-ZStandard"))
    assert part.suffix == ".zst"
    assert run("zstd", "-dc", part) == text


@pytest.mark.parametrize("mode", ["RECORD", "BLOCK"])
def test_the_zstd_program_reads_a_sequence_files_value(mode: str) -> None:
    Path("in.txt").write_text("key\tvalue\n")
    options = [*compression(f"{mode}-ZStandard"), *AS_SEQUENCE, "-Dmapreduce.job.maps=1"]
    [part] = copy(Path("in.txt"), Path("out"), *options)
    data = part.read_bytes()
    last_frame = data[data.rindex(b"\x28\xb5\x2f\xfd") :]
    assert run("zstd", "-d", stdin=last_frame) == b"\x05value"


def run_example(name: str, java_class: str, *before: str | Path, after: str = "") -> None:
    """Runs an example into the folders `hadoop` and `howdah`."""
    for output, command in {
        "hadoop": [HADOOP, f"org.apache.hadoop.examples.{java_class}"],
        "howdah": [HOWDAH, "jar", "hadoop-mapreduce-examples.jar", name],
    }.items():
        run(*command, *before, output, *after.split())


def parts_of(output: str) -> dict[str, bytes]:
    return {part.name: part.read_bytes() for part in Path(output).glob("part-*")}


def test_grep_counts_as_hadoops_does() -> None:
    Path("in").write_text("café <a> x=12 y=٣\n\nx=12 <a>.\n" * 3 + "a.b\n", encoding="utf-8")
    run_example("grep", "Grep", "in", after=r"\Qa.b\E|\<\p{Alpha}\>|\w+=\d+|[^\W\d]*")
    # Hadoop gives equal counts no order.
    hadoop, howdah = (lines([Path(output, "part-r-00000")]) for output in ["hadoop", "howdah"])
    assert sorted(howdah) == sorted(hadoop)
    assert [line.split(b"\t")[0] for line in howdah] == [line.split(b"\t")[0] for line in hadoop]


def test_secondarysort_writes_hadoops_parts() -> None:
    pairs = (f"{(n % 17 - 8) * 123456789} {n * 7919 % 101 - 50}\n" for n in range(200))
    Path("in").write_text("".join(pairs) + "\n+5\n")
    run_example("secondarysort", "SecondarySort", "-Dmapreduce.job.reduces=3", "in")
    assert len(parts_of("hadoop")) == 3
    assert parts_of("howdah") == parts_of("hadoop")


def test_sort_writes_hadoops_parts(originals: Path) -> None:
    run_example("sort", "Sort", "-r", "3", originals / "bytes-bytes")
    texts = hadoop_text({str(part): part for part in Path().glob("h*/part-*")}, Path())
    for part in ["part-r-00000", "part-r-00001", "part-r-00002"]:
        # Hadoop gives the values of a key no order.
        hadoop, howdah = texts[f"hadoop/{part}"], texts[f"howdah/{part}"]
        assert howdah and sorted(howdah) == sorted(hadoop)
        assert [row.split(b"\t")[0] for row in howdah] == [row.split(b"\t")[0] for row in hadoop]
        assert header(Path("howdah", part)) == header(Path("hadoop", part))
