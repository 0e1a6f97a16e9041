"""The examples in the README and in `docs/`."""

import re
import subprocess
from pathlib import Path

from harness import PATIENCE, ROOT

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted((ROOT / "docs").glob("*.md")))]


def blocks(page: str, language: str) -> list[str]:
    found = re.findall(r"^```(\S*)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    return [text for kind, text in found if kind.split(",")[0] == language]


def block(page: str, language: str, words: str) -> str:
    """The one example that has these words."""
    [found] = [text for text in blocks(page, language) if words in text]
    return found


def bash(script: str, replacements: dict[str, str] | None = None, *inside: str) -> str:
    """Runs a script here, with a home folder of its own, and gives its standard output."""
    for old, new in (replacements or {}).items():
        assert old in script
        script = script.replace(old, new)
    words = [*inside, "env", f"HOME={Path.cwd()}", "bash", "-ec", script]
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout
