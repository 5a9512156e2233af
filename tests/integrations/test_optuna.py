import math
import pickle

import numpy as np
import optuna
import pytest

from kids_bo.integrations.optuna import IDSSampler

optuna.logging.set_verbosity(optuna.logging.ERROR)


def bowl(trial):
    x, y = (trial.suggest_float(name, 0, 10) for name in ("value", "time"))
    return (x - 7) ** 2 + (y - 6) ** 2


def optimized(objective, trials=25, direction="minimize", **options):
    study = optuna.create_study(sampler=IDSSampler(**options), direction=direction)
    study.optimize(objective, n_trials=trials, catch=(RuntimeError,))
    return study


def test_it_minimizes_and_maximizes_and_repeats_itself():
    study = optimized(bowl)
    assert study.best_value < 0.01
    mirrored = optimized(lambda trial: -bowl(trial), direction="maximize")
    assert [each.params for each in mirrored.trials] == [each.params for each in study.trials]
    assert optimized(bowl, 5, seed=1).trials[-1].params != study.trials[4].params


def test_every_kind_of_parameter_is_chosen_and_none_left_to_chance(monkeypatch):
    def objective(trial):
        rate = trial.suggest_float("rate", 1e-5, 1, log=True)
        width = trial.suggest_int("width", 2, 512, log=True)
        share = trial.suggest_float("share", 0.1, 0.9, step=0.1)
        layers = trial.suggest_int("layers", 1, 9, step=2)
        kind = trial.suggest_categorical("kind", [None, 3, "three"])
        errors = math.log10(rate) + 3, math.log2(width / 32) / 2, 4 * (share - 0.7), layers / 3 - 1
        return (
            sum(error**2 for error in errors) + (kind is not None) + trial.suggest_int("one", 0, 0)
        )

    study = optimized(objective, 1, n_startup_trials=1)
    monkeypatch.setattr(study.sampler, "sample_independent", None)
    study.optimize(objective, n_trials=60)
    assert study.best_value < 0.3


def test_constraints_and_the_recommendation_under_noise():
    rng = np.random.default_rng(0)

    def objective(trial):
        value = bowl(trial)
        trial.set_constraint("sum", sum(trial.params.values()) - 9)
        return value + rng.normal()

    study = optimized(objective, 45)
    best = study.sampler.recommend(study)
    assert sum(best.values()) <= 9
    assert [best["value"], best["time"]] == pytest.approx([5, 4], abs=0.7)


@pytest.mark.parametrize("failure", [math.nan, math.inf, RuntimeError, optuna.TrialPruned])
def test_it_moves_on_from_trials_that_give_nothing(failure):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if x > 0.8 and not isinstance(failure, float):
            raise failure
        return failure if x > 0.8 else -x

    study = optimized(objective)
    assert study.best_value < -0.7
    assert sum(trial.params["x"] > 0.8 for trial in study.trials[-12:]) <= 6


def test_running_trials_get_different_parameters():
    study = optimized(bowl, 6, n_startup_trials=3)
    trials = [study.ask() for _ in range(4)]
    assert len({bowl(trial) for trial in trials}) == 4
    study.optimize(bowl, n_trials=8, n_jobs=2)
    assert len(study.get_trials(states=[optuna.trial.TrialState.COMPLETE])) == 14


def test_a_pickled_sampler_and_a_second_study_start_from_their_own_trials():
    study = optimized(bowl, 12)
    twin = pickle.loads(pickle.dumps(study))
    for each in study, twin:
        each.optimize(bowl, n_trials=1)
    assert twin.trials[-1].params == pytest.approx(study.trials[-1].params)
    other = optuna.create_study(sampler=study.sampler)
    other.optimize(lambda trial: -bowl(trial), n_trials=25)
    assert other.best_value < -60


def test_the_first_trials_are_random():
    pairs = zip(optimized(bowl, 11).trials, optimized(bowl, 11, "maximize").trials, strict=True)
    assert [low.params == high.params for low, high in pairs] == [True] * 10 + [False]


def test_a_resumed_study_repeats_no_random_trial():
    study = optimized(bowl, 4)
    study.sampler = IDSSampler()
    study.optimize(bowl, n_trials=4)
    assert len({value for each in study.trials for value in each.params.values()}) == 16


def test_it_leaves_a_region_where_trials_are_pruned_before_their_last_parameter():
    def objective(trial):
        if (x := trial.suggest_float("x", 0, 1)) > 0.7:
            raise optuna.TrialPruned
        return (trial.suggest_float("y", 0, 1) - 0.5) ** 2 - x

    late = optimized(objective, 45).trials[-15:]
    assert sum(each.value is None for each in late) < 8


def test_huge_ranges_are_random_and_huge_studies_refused():
    study = optimized(lambda trial: bowl(trial) + 0 * trial.suggest_int("seed", 0, 2**60), 12)
    assert set(study.sampler.recommend(study)) == {"value", "time"}
    with pytest.raises(ValueError, match="IDSSampler takes up to 100 parameters"):
        optimized(lambda trial: sum(trial.suggest_float(f"x{i}", 0, 1) for i in range(101)), 2)


def test_conditional_parameters_are_drawn_at_random():
    def objective(trial):
        extra = trial.suggest_float("extra", 0, 0.01) if trial.number % 2 else 0
        return bowl(trial) + extra

    assert optimized(objective).best_value < 0.1


def test_bad_input():
    with pytest.raises(ValueError, match="needs one objective"):
        optuna.create_study(sampler=IDSSampler(), directions=["minimize"] * 2).optimize(bowl, 1)
    with pytest.raises(ValueError, match=r"Run study\.optimize first"):
        IDSSampler().recommend(optuna.create_study())
    with pytest.raises(ValueError, match="Unknown drift"):
        IDSSampler(drift="paired")
