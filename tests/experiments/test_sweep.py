import gc
import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
import torch
from botorch.test_functions import Levy
from distributed import LocalCluster

from kids_bo.experiments import compare, reproduce
from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.running.cluster import LOOPBACK, _started
from kids_bo.experiments.running.pieces import Piece
from kids_bo.experiments.running.sweep import Sweep

SMALL = {"rounds": 9, "runs": 23, "progress": False}


@pytest.fixture(scope="module", autouse=True)
def garbage_stays_here():
    yield
    gc.collect()


@pytest.fixture(scope="module")
def uninterrupted():
    return compare("camelback", "ids,ucb", **SMALL).regret


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=2, **LOOPBACK) as cluster:
        yield cluster


@pytest.fixture
def interrupt(monkeypatch):
    """Runs a sweep until Ctrl-C comes in its third piece. The list counts the pieces after that."""
    played, play, most = [], Piece.play, [None]

    def counted(piece, *arguments):
        if len(played) == most[0]:
            raise KeyboardInterrupt
        played.append(piece)
        return play(piece, *arguments)

    def interrupted(*arguments, **options):
        played.clear()
        most[0] = 2
        with pytest.raises(KeyboardInterrupt):
            compare(*arguments, **options)
        played.clear()
        most[0] = None
        return played

    monkeypatch.setattr(Piece, "play", counted)
    return interrupted


def test_batches_are_independent_runs():
    final = compare("camelback", "ucb", **SMALL | {"rounds": 40}).regret.query("round == 40")
    assert final["run"].tolist() == list(range(23))
    assert final["regret"].nunique() == 23


def test_a_cluster_gives_the_same_results(cluster):
    there = {"scheduler": cluster.scheduler_address}
    for problem, size in ("camelback-drift", SMALL), ("branin", SMALL | {"rounds": 6, "runs": 2}):
        assert compare(problem, **size, **there).regret.equals(compare(problem, **size).regret)
    assert reproduce("5.5", **SMALL, **there)[1].equals(reproduce("5.5", **SMALL)[1])


def test_a_killed_worker_loses_nothing(cluster, tmp_path):
    entry, mark = PROBLEMS["camelback"]._replace(rounds=9, runs=30), tmp_path / "killed"
    ucb = entry.policies["ucb"]

    def fatal(problem, seed):
        if not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return ucb(problem, seed)

    entry = entry._replace(policies={"first": ucb, "second": fatal})
    (there,) = Sweep(scheduler=cluster.scheduler_address).play([entry])
    assert mark.exists()
    assert there.regret.equals(Sweep().play([entry])[0].regret)


def test_local_workers_listen_on_loopback_and_leave_nothing():
    def processes():
        return {psutil.Process(), *psutil.Process().children(recursive=True)}

    def listening():
        sockets = (each for process in processes() for each in process.net_connections())
        return {each.laddr for each in sockets if each.status == "LISTEN"}

    before = dict(os.environ), listening()
    with _started(2):
        assert {address.ip for address in listening() - before[1]} == {"127.0.0.1"}
    assert (dict(os.environ), listening()) == before


def test_the_command_goes_on_with_workers_after_it_was_killed(tmp_path):
    command = [sys.executable, "-c", "from kids_bo.cli import app; app()", "compare", "camelback"]
    command += ["--policies", "ucb", "--rounds", "100", "--runs", "60", "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(tmp_path.glob("*/1.json")):
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "results.csv").exists()
    subprocess.run([*command, "--workers", "2"], check=True, capture_output=True)
    table = compare("camelback", "ucb", rounds=100, runs=60, progress=False).regret
    assert (tmp_path / "results.csv").read_text() == table.to_csv(index=False)
    assert sorted(os.listdir(tmp_path)) == ["regret.png", "results.csv"]


@pytest.mark.parametrize("damage", [("}", ""), ('"format": ', '"format": 9'), ("[[", "[[0, ")])
def test_only_missing_and_damaged_pieces_are_played_again(
    damage, uninterrupted, interrupt, tmp_path
):
    played = interrupt("camelback", "ids,ucb", **SMALL, out=tmp_path)
    (cut,) = tmp_path.glob("*/1.json")
    cut.write_text(cut.read_text().replace(*damage))
    resumed = compare("camelback", "ids,ucb", **SMALL, out=tmp_path)
    assert len(played) == 5
    assert resumed.regret.equals(uninterrupted)


@pytest.mark.parametrize(
    "other",
    [
        {"seed": 1},
        {"rounds": 3},
        {"runs": 3},
        {"policies": "ucb,ids"},
        {"problem": Levy(1, noise_std=0.2)},
        {"problem": Levy(1, noise_std=0.1, bounds=[(-3, 3)])},
    ],
)
def test_other_settings_never_mix(other, interrupt, tmp_path):
    first = {"problem": Levy(1, noise_std=0.1), "policies": "ids,ucb", "rounds": 2, "runs": 2}
    played = interrupt(**first, out=tmp_path)
    results = compare(**first | other, out=tmp_path)
    assert len(played) == 2 * results.regret["run"].nunique()
    played.clear()
    compare(**first | {"problem": Levy(1, noise_std=0.1)}, out=tmp_path)
    assert len(played) == 2


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_does_not_answer(listens):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        with pytest.raises(ValueError, match="No Dask scheduler answered at 'tcp://127"):
            compare("camelback", scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers must be an integer from 1"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "Choose one"),
        ({"scheduler": ""}, "scheduler must be like"),
        ({"device": "gpu"}, "device must be one on which torch computes"),
        ({"device": f"cuda:{torch.cuda.device_count()}"}, "device must be one"),
        ({"device": "meta"}, "device must be one"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        compare("camelback", **options)
