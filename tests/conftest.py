import gc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from bandweave.cli import main

settings.register_profile(
    "quick", max_examples=20, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(here, capsys):
    """Run the command in an empty folder, check its exit status, and return all that it printed."""

    def call(*arguments, status=0):
        words = [word for a in arguments for word in (a.split() if isinstance(a, str) else [str(a)])]
        with pytest.raises(SystemExit) as stop:
            main(words)
        # The command expects its process to end.
        gc.unfreeze()
        printed = capsys.readouterr()
        assert (stop.value.code or 0) == status, printed.out + printed.err
        return printed.out + printed.err

    return call


@pytest.fixture
def refused(run, here):
    """Run a command that must fail with one line and leave no file behind, and return that line."""

    def call(*arguments):
        before = {path for path in here.rglob("*") if path.is_file()}
        (line,) = [line for line in run(*arguments, status=1).splitlines() if not line.startswith("note: ")]
        assert line.startswith("error: ")
        assert {path for path in here.rglob("*") if path.is_file()} == before
        return line

    return call
