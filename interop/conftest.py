"""Howdah, installed under Hadoop's name."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
HOWDAH = ROOT / "target/debug/howdah"


@pytest.fixture(scope="session", autouse=True)
def hadoop_home(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Puts the link `hadoop` and this Python on PATH, and hides any real Hadoop's settings."""
    assert HOWDAH.exists(), "run `cargo build` first"
    home = tmp_path_factory.mktemp("hadoop")
    (home / "bin").mkdir()
    (home / "bin/hadoop").symlink_to(HOWDAH)
    for name in [name for name in os.environ if name.startswith(("HADOOP_", "HOWDAH_", "YARN_"))]:
        del os.environ[name]
    folders = [home / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    os.environ["PATH"] = os.pathsep.join(map(str, folders))
    os.environ["XDG_STATE_HOME"] = str(home / "state")
    return home


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
