import errno
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest
import tifffile
from distributed import Client, LocalCluster
from inputs import counts

from bandweave import InputError, Pipeline, Sensor, batch, demosaic
from bandweave.io import cube_writer, read_cube

SENSOR = Sensor.load("paper25")
COMMAND = "demosaic in --sensor paper25 -m bilinear -o out"


def record(folder, count, shape=(60, 70)):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        tifffile.imwrite(f"{folder}/{seed}.tif", counts(SENSOR, shape, seed))


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    "options", ["", "--format npy --dtype uint16", "--split-bands --wavelengths 700,800 --preview"]
)
def test_a_rerun_does_only_what_is_missing_or_changed(run, options):
    record("in", 3)
    assert "3 written" in run(COMMAND, options)
    first = contents("out")
    max(Path("out").glob("1.*"), key=lambda path: "mask" in path.name).unlink()
    Path("out/.2.0123abcd.partial.img").write_text("left by a kill")
    assert "1 written, 2 already done" in run(COMMAND, options)
    assert contents("out") == first
    assert "other settings" in run(COMMAND, options, "--saturation 800", status=1)
    assert contents("out") == first
    tifffile.imwrite("in/0.tif", counts(SENSOR, seed=9))
    assert "1 written, 2 already done" in run(COMMAND, options, "--overwrite")


def test_a_cut_output_is_made_again(run):
    record("in", 1)
    run(COMMAND)
    Path("out/0.img").write_bytes(b"cut")
    assert "1 written" in run(COMMAND)


def test_a_bad_frame_is_reported_and_the_rest_go_on(run):
    record("in", 3)
    Path("in/0.tif").write_bytes(b"junk")
    printed = run(COMMAND, status=1)
    assert "failed: 0.tif" in printed and "2 written" in printed
    assert np.array_equal(read_cube("out/2.hdr").data, demosaic(counts(SENSOR, seed=2), SENSOR, "bilinear"))


def test_inputs_with_one_name_never_share_an_output(run):
    for folder in ("a/day", "b/day", "night"):
        record(folder, 1)
    np.save("night/0.npy", counts(SENSOR, seed=5))
    tifffile.imwrite("night/many.tif", np.stack([counts(SENSOR)] * 2), photometric="minisblack")
    assert "6 written" in run("demosaic */day/*.tif night night/0.tif --sensor paper25 -m bilinear -o out")
    assert len(list(Path("out").glob("*.hdr"))) == 6
    assert Path("out/many_00001.hdr").exists()


def test_free_space_is_checked_first(refused, monkeypatch):
    record("in", 3)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: shutil._ntuple_diskusage(0, 0, 1_000_000))
    assert "free" in refused(COMMAND)


def test_a_full_disk_stops_the_run_and_a_rerun_finishes_it(run, monkeypatch):
    record("in", 6)
    real, calls = cube_writer._fill, iter(range(99))

    def fill(*arguments):
        if next(calls) >= 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(cube_writer, "_fill", fill)
        assert "is full" in run(COMMAND, status=1)
    assert len(contents("out")) == 6
    assert "4 written, 2 already done" in run(COMMAND)


def test_a_cluster_that_loses_a_worker_writes_the_same_files(here):
    record("in", 12, (200, 200))
    pipeline = Pipeline(SENSOR, "ppid", dark=np.full((200, 200), 2, np.uint16))
    assert {outcome.status for outcome in batch.run(pipeline, batch.plan(["in"], "local"))} == {"written"}
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
        "silence_logs": 50,
    }
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        victim = psutil.Process(next(iter(client.run(os.getpid).values())))
        statuses = Counter()
        for outcome in batch.run(pipeline, batch.plan(["in"], "remote"), scheduler=cluster.scheduler_address):
            if not statuses:
                victim.kill()
            statuses[outcome.status] += 1
    assert statuses["written"] + statuses["skipped"] == 12
    assert contents("remote") == contents("local")


def test_outputs_may_not_go_among_the_inputs(here):
    record("in", 1)
    with pytest.raises(InputError, match="folder of their own"):
        batch.plan(["in"], "in")
