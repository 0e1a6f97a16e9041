"""What was measured, as it is printed and as it is kept in JSON."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    """What a command used."""

    wall_seconds: float
    cpu_seconds: float
    own_cpu_seconds: float
    """That of the first process, without its children's."""
    peak_mib: float
    """That of the largest process."""


@dataclass(frozen=True)
class Result:
    """One workload's figures."""

    usage: dict[str, Usage]
    failures: dict[str, str]
    """The peers that did not finish, each with the end of its log."""

    def rival(self) -> tuple[str, float] | None:
        """The fastest entrant other than Howdah, and its time as a multiple of Howdah's."""
        others = {name: u.wall_seconds for name, u in self.usage.items() if name != "howdah"}
        if not others:
            return None
        name = min(others, key=others.__getitem__)
        return name, others[name] / self.usage["howdah"].wall_seconds

    def describe(self, workload: str) -> str:
        """A heading, then a line for each entrant."""
        rival = self.rival()
        lines = [f"{workload}: {rival[1]:.2f}x {rival[0]}" if rival else workload]
        for name, used in self.usage.items():
            line = f"  {name:10}{used.wall_seconds:9.3f} s{used.cpu_seconds:9.2f} s CPU"
            line += f"{used.peak_mib:7.0f} MiB"
            if name == "howdah" and used.cpu_seconds:
                line += f"   own CPU {used.own_cpu_seconds / used.cpu_seconds:.0%}"
            lines.append(line)
        lines += [f"  {name:10}failed: {log}" for name, log in self.failures.items()]
        return "\n".join(lines)


def save(path: Path, setup: dict[str, object], results: dict[str, Result]) -> None:
    """Writes the results, with the setup that gave them."""
    workloads = {name: asdict(r) | {"rival": r.rival()} for name, r in results.items()}
    path.write_text(json.dumps({"setup": setup, "workloads": workloads}, indent=2) + "\n")


def load(path: Path) -> dict[str, Result]:
    """Reads the results that `save` wrote."""
    return {
        workload: Result({n: Usage(**u) for n, u in saved["usage"].items()}, saved["failures"])
        for workload, saved in json.loads(path.read_text())["workloads"].items()
    }
