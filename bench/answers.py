"""Checks an output in one pass: that it is in order, and which lines it holds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from operator import le
from pathlib import Path

Keys = list[bytes] | list[int]
Order = Callable[[list[bytes]], Keys]
"""Gives the keys of some lines. Lines with equal keys may come in any order."""


class WrongAnswer(Exception):
    """An output is out of order, or holds other lines than it should."""


def first_field(lines: list[bytes]) -> Keys:
    """The order of `sort -k1,1`."""
    return [line.partition(b"\t")[0] for line in lines]


def second_field_falling(lines: list[bytes]) -> Keys:
    """The order of `sort -k2,2nr`."""
    return [-int(line.split(b"\t", 2)[1]) for line in lines]


@dataclass(frozen=True)
class Layout:
    """How a program lays out its answer."""

    order: Order | None = first_field
    sorted_across_parts: bool = True
    count_first: bool = False
    """Whether lines are as `uniq -c` prints them."""


@dataclass(frozen=True)
class Fingerprint:
    """Equal for the same lines in any order. It means nothing outside this process."""

    lines: int
    hash_sum: int


def read_lines(path: Path, layout: Layout) -> Iterator[list[bytes]]:
    """The lines of a file, in blocks, without the differences that peers are allowed."""
    with path.open("rb") as file:
        while block := file.read(1 << 20) + file.readline():
            # Streaming adds a tab to a line that has none.
            lines = block.replace(b"\t\n", b"\n").splitlines()
            if layout.count_first:
                # `tr` makes an empty word of each split's leading blank, so those are left out.
                pairs = (line.split() for line in lines)
                lines = [pair[1] + b"\t" + pair[0] for pair in pairs if len(pair) == 2]
            yield lines


def fingerprint(parts: Iterable[Path], layout: Layout) -> Fingerprint:
    """Reads `parts` in turn. Raises `WrongAnswer` if they are out of order."""
    count = hash_sum = 0
    last_line: list[bytes] = []
    for part in parts:
        if not layout.sorted_across_parts:
            last_line = []
        for lines in read_lines(part, layout):
            if layout.order:
                keys = layout.order(last_line + lines)
                if not all(map(le, keys, keys[1:])):
                    raise WrongAnswer(f"{part.name} is out of order")
            last_line = lines[-1:] or last_line
            count += len(lines)
            hash_sum += sum(map(hash, lines))
    return Fingerprint(count, hash_sum)
