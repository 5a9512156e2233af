"""A simulator as the prior: its parameters, what it gets wrong, and its misbehaviour."""

import numpy as np
import pytest
import torch

from kids_bo import Tuner
from kids_bo.checks import InputError
from kids_bo.problems.ares import ARRIVAL, PRIORS, READINGS, Ares, miswired_optics, optics
from kids_bo.tuning import Simulator, read_log

BOX = {"a": (0, 1), "b": (0, 1)}
LINEAR = {"p": (0.0, 1.0), "q": (1.0, 0.5), "r": (0.0, 2.0), "idle": (3.0, 0.1)}


def linear(at, unknown):
    u = unknown["p"] + unknown["q"] * at["a"]
    return {"u": u, "v": unknown["q"] * at["b"] + unknown["r"] * at["a"] ** 2}


def simulated(function=linear, **options):
    formulas, simulator = {"miss": "abs(u - 1) + abs(v)"}, Simulator(function, LINEAR)
    return Tuner(
        BOX, minimize="miss", formulas=formulas, simulator=simulator, drift="none", **options
    )


def measure(at):
    return linear(at, {"p": 0.4, "q": 1.3, "r": -2.0})


def on_ares(function, readings):
    problem = Ares(1, 1002)
    tuner = Tuner(
        problem.variables,
        start=problem.start,
        max_step=problem.max_step,
        simulator=Simulator(function, PRIORS),
        drift="none",
        **problem.aim(0),
    )

    def point(setting):
        return torch.tensor([list(setting.values())])

    def read(setting):
        return dict(zip(READINGS, problem.observe(point(setting))[0].tolist(), strict=True))

    best = tuner.run(read, readings, progress=False)
    return tuner, best.warnings, float(problem.misses(point(best.setting)))


def test_the_parameters_are_those_of_bayesian_linear_regression():
    rng, std = np.random.default_rng(0), 0.2
    a, b = rng.random((2, 12))
    design = np.vstack([np.c_[a**0, a, 0 * a, 0 * a], np.c_[0 * a, b, a**2, 0 * a]])
    y = design @ [0.4, 1.3, -2, 0] + rng.normal(0, std, 24)
    means, stds = np.array(list(LINEAR.values())).T
    covariance = np.linalg.inv(np.diag(stds**-2) + design.T @ design / std**2)
    mean = covariance @ (means / stds**2 + design.T @ y / std**2)

    data = {"a": a, "b": b, "u": y[:12], "v": y[12:], "u_var": std**2, "v_var": std**2}
    rows = [{name: np.broadcast_to(data[name], 12)[row] for name in data} for row in range(12)]
    table, least = simulated(data=rows).parameters(), np.diag(covariance) ** 0.5
    # The residual takes a share, so the parameters may only be less certain.
    assert (abs(table["mean"] - mean) <= table["std"] / 2).all()
    assert ((table["std"] >= 0.999 * least) & (table["std"] <= 3 * least)).all()
    assert table.loc["idle"].tolist() == pytest.approx([3, 0.1])


def test_before_any_reading_the_parameters_are_the_priors():
    table = simulated().parameters()
    assert (
        dict(zip(table.index, zip(table["mean"], table["std"], strict=True), strict=True)) == LINEAR
    )


def test_exact_readings_give_exact_parameters():
    tuner = simulated()
    best = tuner.run(measure, 8, progress=False)
    assert tuner.parameters()["mean"].tolist() == pytest.approx([0.4, 1.3, -2, 3], abs=0.01)
    assert best.value < 1e-3


def test_a_right_simulator_takes_whole_steps_and_arrives():
    tuner, warnings, miss = on_ares(optics, 14)
    assert (tuner.history["miss"][:9] < ARRIVAL).any()
    assert miss < 1e-6
    assert not warnings
    assert not tuner.estimates()["outlier"].any()


def test_a_wrong_simulator_is_named_and_set_aside():
    _, warnings, miss = on_ares(miswired_optics, 30)
    assert miss < ARRIVAL
    assert "The simulator does not describe" in warnings[0]


def test_the_residual_takes_what_a_simulator_lacks():
    def bent(at):
        return measure(at) | {"u": measure(at)["u"] + 0.05 * np.sin(5 * at["b"])}

    best = simulated().run(bent, 20, progress=False)
    assert abs(bent(best.setting)["u"] - 1) + abs(bent(best.setting)["v"]) < 0.005


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda shown: 1 / 0, "ZeroDivisionError"),
        (lambda shown: shown | {"u": shown["u"] * torch.nan}, "finite"),
        (lambda shown: shown | {"u": shown["u"][:, None]}, "shape"),
        (lambda shown: shown["u"], "result"),
    ],
)
def test_a_simulator_that_goes_bad_is_named_and_costs_no_reading(spoil, message, tmp_path):
    is_broken = False

    def lattice(at, unknown):
        return spoil(linear(at, unknown)) if is_broken else linear(at, unknown)

    tuner = simulated(lattice, journal=tmp_path / "run")
    tuner.run(measure, 3, progress=False)
    setting, is_broken = tuner.ask(), True
    tuner.tell(setting, measure(setting))
    with pytest.raises(InputError, match=f"simulator 'lattice'.*{message}"):
        tuner.ask()
    with pytest.raises(InputError, match=f"simulator 'lattice'.*{message}"):
        simulated(lattice)
    is_broken = False
    resumed = Tuner.resume(tmp_path / "run", simulator=Simulator(lattice, LINEAR))
    assert len(resumed.history) == 4
    assert resumed.ask() == tuner.ask()


def test_a_journal_asks_for_its_simulator_and_reports_with_or_without(tmp_path):
    path, page = tmp_path / "run", tmp_path / "report.html"
    with simulated(journal=path) as tuner:
        tuner.run(measure, 6, progress=False)
    tuner.report(page)
    assert "idle" in page.read_text(encoding="utf-8")
    with pytest.raises(InputError, match=r"simulator=Simulator\(linear"):
        Tuner.resume(path)
    read_log(path).report(page)
    assert "not passed again" in page.read_text(encoding="utf-8")
    Tuner.resume(path, simulator=False).close()
    assert Tuner.resume(path).ask().keys() == BOX.keys()


def test_a_result_in_the_wrong_case_is_refused():
    with pytest.raises(InputError, match="gives 'V', but the reading is 'v'"):
        simulated(lambda at, unknown: {"u": at["a"], "V": at["b"]})
