"""`kids-bo run` against a real IOC, over Channel Access and pvAccess."""

import json
import re
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from loopback import confined
from processes import Forked, eventually

from kids_bo import Tuner

START = {"q1": 10.0, "q2": -10.0, "q3": 10.0}
BOUNDS, STEP = {"q1": (0, 30), "q2": (-30, 0), "q3": (0, 12)}, 2
TOML = """
minimize = "size"
variables = {{ q1 = [0, 30], q2 = [-30, 0], q3 = [0, 12] }}
start = {{ q1 = 25, q2 = -25, q3 = 1 }}
max_step = {{ q1 = 2, q2 = 2, q3 = 2 }}
constraints = {{ loss = [-inf, 0.8] }}

[machine]
link = "epics"
settle = 0.03
shots = 2
timeout = {timeout}
ready = "{0}T:READY"
set = {{ q1 = "{0}T:q1:SET", q2 = "{0}T:q2:SET", q3 = "{0}T:q3:SET" }}
readback = {{ q1 = {{ name = "{0}T:q1:NOW", tolerance = 0.001 }}, q2 = "{0}T:q2:NOW" }}
read = {{ size = "{0}T:SIZE", loss = "{0}T:LOSS" }}
"""
both = pytest.mark.parametrize("protocol", ["", "pva://"], ids=["ca", "pva"])


class Ioc:
    def __init__(self, folder):
        self.environment, self._log, self.process = confined(), folder / "writes", None

    @contextmanager
    def running(self):
        script = Path(__file__).parents[1] / "beamline_ioc.py"
        words = [script, self._log, json.dumps(START)]
        with Forked(words, self.environment) as self.process:
            self.order()
            yield self

    def order(self, **order):
        self.process.type(json.dumps(order))
        self.process.hear("obeyed")

    def reset(self):
        self.order(faults=[], place=START)
        self._log.write_text("")

    @property
    def writes(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def checked_position(self, others=()):
        """Return where the writes have led. All but those of others keep the limits."""
        position = dict(START)
        for name, value in self.writes:
            if (name, value) not in others:
                assert BOUNDS[name][0] <= value <= BOUNDS[name][1]
                assert abs(value - position[name]) <= STEP
            position[name] = value
        return position


@pytest.fixture(scope="module")
def shared_ioc(tmp_path_factory):
    with Ioc(tmp_path_factory.mktemp("ioc")).running() as ioc:
        yield ioc


@pytest.fixture
def ioc(shared_ioc):
    shared_ioc.reset()
    return shared_ioc


@pytest.fixture
def run(kids_bo, ioc):
    def start(budget, *more, protocol="", edit=("", ""), timeout=4, on=ioc, yes=("--yes",), **how):
        Path("m.toml").write_text(TOML.format(protocol, timeout=timeout).replace(*edit))
        return kids_bo("run", "m.toml", "--budget", budget, *yes, *more, env=on.environment, **how)

    return start


def stored(process):
    """Return the journal's history, which must hold each reading that was printed."""
    history = Tuner.resume("m.jsonl", write=False).history
    assert len(history) >= max(map(int, re.findall(r"reading (\d+):", process.said)), default=0)
    return history


@both
def test_it_tunes_from_the_live_setpoints_and_ends_at_the_recommendation(run, ioc, protocol):
    process = run(20, protocol=protocol, yes=(), fresh=True)
    process.hear(r"q1 +10 +0 to 30 +2[\s\S]*live setpoints differ[\s\S]*Begin\?")
    assert not ioc.writes
    assert not Path("m.jsonl").exists()
    process.type("y")
    assert process.status() == 0, process.said
    history, best = stored(process), Tuner.resume("m.jsonl", write=False).recommend()
    assert best.reference == START
    assert best.gain > 3 * best.gain_std
    assert ioc.checked_position() == best.setting
    # The loss follows the true position at once, so no shot was taken on the way.
    assert history["loss"].to_numpy() == pytest.approx(history["q1"] / 30, abs=1e-4)
    assert history["q1 (readback)"].to_numpy() == pytest.approx(history["q1"], abs=1e-3)


@both
def test_a_category_is_written_by_the_name_of_its_state(kids_bo, ioc, protocol):
    Path("m.toml").write_text(
        "minimize = 'size'\nvariables = { foil = { values = ['thick', 'thin'] } }\n"
        f"[machine]\nlink = 'epics'\nsettle = 0.05\nset.foil = '{protocol}T:FOIL'\n"
        f"read.size = '{protocol}T:SIZE'"
    )
    process = kids_bo("run", "m.toml", "--budget", 6, "--yes", env=ioc.environment)
    assert process.status() == 0, process.said
    history = stored(process)
    assert (history["size"] > 1).tolist() == (history["foil"] == "thick").tolist()
    assert history["foil"].iloc[[0, -1]].tolist() == ["thick", "thin"]


@both
def test_a_category_that_is_no_state_of_its_record_is_refused(kids_bo, ioc, protocol):
    Path("m.toml").write_text(
        "minimize = 'size'\nvariables = { foil = { values = ['thick', 'thinn'] } }\n"
        f"[machine]\nlink = 'epics'\nset.foil = '{protocol}T:FOIL'\nread.size = 'T:SIZE'"
    )
    process = kids_bo("run", "m.toml", "--yes", env=ioc.environment)
    assert process.status() == 2
    assert "did you mean 'thin'" in process.said


def test_a_context_that_is_invalid_from_the_first_is_a_failed_reading(kids_bo, ioc):
    Path("m.toml").write_text(
        "minimize = 'loss'\nvariables.q1 = [0, 30]\ncontext = ['size']\n[machine]\n"
        "link = 'epics'\nset.q1 = 'T:q1:SET'\nread = { loss = 'T:LOSS', size = 'T:SIZE' }"
    )
    ioc.order(faults=["invalid"])
    process = kids_bo("run", "m.toml", "--yes", env=ioc.environment)
    assert process.status() == 1
    assert "failed: 'T:SIZE' is INVALID" in process.said
    assert stored(process)["failed"].tolist() == [True] * 5


@pytest.mark.parametrize(
    ("protocol", "edit", "message"),
    [
        ("", ("T:LOSS", "T:LOS"), "'T:LOS' is disconnected"),
        ("pva://", ("T:LOSS", "T:LOS"), "'pva://T:LOS' is disconnected"),
        ("", ("T:LOSS", "T:IMAGE"), "'T:IMAGE' must be one number"),
        ("", ("q1 = [0, 30]", "q1 = [10.5, 30]"), "q1 = 10.0, outside its bounds"),
        ("", ("T:q3:SET", "T:WHOLE"), "holds whole numbers"),
        ("pva://", ("T:q3:SET", "T:WHOLE"), "holds whole numbers"),
        (
            "",
            ("constraints = {", "formulas.s = 'q1 + q3'\nconstraints = { s = [21, 40],"),
            "on 's'",
        ),
    ],
)
def test_a_machine_that_is_not_as_described_is_left_untouched(run, ioc, protocol, edit, message):
    process = run(5, protocol=protocol, edit=edit)
    assert process.status() == 2
    assert message in process.said
    assert not ioc.writes
    assert not Path("m.jsonl").exists()


def test_nothing_is_written_without_a_journal(run, ioc):
    process = run(5, "--journal", "no/such/folder/" + "x" * 300)
    assert process.status() != 0
    assert not ioc.writes


def test_it_waits_while_the_machine_is_not_ready_and_keeps_no_such_shot(run, ioc):
    process = run(10, "--finish", "start", timeout=1)
    process.hear("reading 4:")
    ioc.order(faults=["no beam"])
    process.hear("not ready")
    writes = ioc.writes
    time.sleep(2)
    assert ioc.writes == writes
    ioc.order(faults=[])
    assert process.status() == 0, process.said
    assert (stored(process)["size"] > 1).all()
    assert ioc.checked_position() == START


@both
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("invalid", "5 readings in a row failed: '.*T:SIZE' is INVALID"),
        ("stale", "T:SIZE' is stale"),
        ("stuck q1", "stuck: .* readback of q1"),
    ],
)
def test_a_fault_stops_the_run_and_is_no_reading(run, ioc, protocol, fault, message):
    process = run(50, protocol=protocol, timeout=2)
    process.hear("reading 4:")
    ioc.order(faults=[fault])
    assert process.status() == 1
    assert re.search(message, process.said), process.said
    history = stored(process)
    assert history["failed"].iloc[-1]
    assert (history["size"][~history["failed"]] > 1).all()
    assert ioc.checked_position() == history[[*START]].iloc[-1].to_dict()
    if fault == "invalid" and not protocol:
        assert run(0, "--finish", "start").status() == 0
        assert ioc.checked_position() == START


@both
def test_a_clamped_setpoint_is_read_where_it_is(run, ioc, protocol):
    process = run(50, protocol=protocol, edit=("T:q3:SET", "T:CLAMPED"))
    assert process.status() == 1
    assert re.search("clamped or refused: q3 is (9.99|10.01) and not", process.said), process.said
    assert "in a row were clamped" in process.said
    assert stored(process)["q3"].between(9.99, 10.01).all()


def test_a_change_by_someone_else_pauses_the_run(run, ioc):
    process = run(12, "--finish", "start")
    process.hear("reading 4:")
    ioc.order(set={"q2": -20})
    process.hear("Someone else changed .* q2 is -20.0")
    writes = ioc.writes
    time.sleep(1)
    assert ioc.writes == writes
    process.type("go on")
    assert process.status() == 0, process.said
    assert -20 in stored(process)["q2"].tolist()
    assert ioc.checked_position(others=[("q2", -20)]) == START


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_the_same_command_goes_on_from_where_the_machine_is(run, ioc, number):
    first = run(50)
    first.hear("reading 6:")
    first.signal(number)
    assert first.status() == (143 if number == signal.SIGTERM else -9)
    assert number == signal.SIGKILL or "Stopped by SIGTERM" in first.said
    before = stored(first)
    ioc.order(set={"q1": 20})
    second = run(4, "--finish", "here")
    assert second.status() == 0, second.said
    after = stored(second)
    assert after[[*START, "size"]][: len(before)].equals(before[[*START, "size"]])
    assert len(after) == len(before) + 4
    assert after["q1"][len(before)] == 20
    ioc.checked_position(others=[("q1", 20)])


@both
def test_an_ioc_that_restarts_pauses_the_run_and_one_that_stays_away_ends_it(
    run, tmp_path, protocol
):
    own = Ioc(tmp_path)
    with own.running():
        process = run(200, protocol=protocol, timeout=25, on=own)
        process.hear("reading 5:")
        own.order(faults=["no beam"])
        process.hear("not ready")
    process.hear("disconnected")
    with own.running():
        process.hear("its IOC restarted")
        own.reset()
        count = len(stored(process))
        process.type("g")
        process.hear(f"reading {count + 3}:")
        own.checked_position()
        process.signal(signal.SIGTERM)
        assert process.status() == 143
        process = run(200, protocol=protocol, timeout=2, on=own)
        eventually(lambda: process.said.count("size=") > 1)
    assert process.status() == 1
    assert re.search("Stopped: .*disconnected", process.said), process.said
    assert not stored(process)["failed"][:count].any()
