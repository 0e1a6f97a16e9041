"""The tasks that test_luigi.py runs."""

from collections.abc import Iterable, Iterator

import luigi
from luigi.contrib.hadoop import JobTask
from luigi.contrib.hdfs import HdfsTarget


class Books(luigi.ExternalTask):
    def output(self) -> HdfsTarget:
        return HdfsTarget("books")


class WordCount(JobTask):
    def requires(self) -> luigi.Task:
        return Books()

    def output(self) -> HdfsTarget:
        return HdfsTarget("results/counts")

    def mapper(self, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            yield word, 1

    def reducer(self, word: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    combiner = reducer


class Commonest(JobTask):
    n_reduce_tasks = 1

    def requires(self) -> luigi.Task:
        return WordCount()

    def output(self) -> HdfsTarget:
        return HdfsTarget("results/commonest")

    def mapper(self, line: str) -> Iterator[tuple[None, tuple[int, str]]]:
        word, count = line.split("\t")
        yield None, (int(count), word)

    def reducer(self, _: None, counted: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        yield max(counted)


class Broken(WordCount):
    def mapper(self, line: str) -> Iterator[tuple[str, int]]:
        raise ValueError(f"cannot read {line!r}")
