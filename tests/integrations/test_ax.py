import pytest
from ax.api.client import Client
from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

from kids_bo.acquisitions import KernelizedIDS
from kids_bo.integrations.ax import ids_strategy

# Ax's usual search is slow under constraints and categories, and two parameters need far less.
BRIEF_SEARCH = {"optimizer_kwargs": {"num_restarts": 3, "raw_samples": 128}}
X, Y = (RangeParameterConfig(name, (10, 20), "float") for name in "xy")


def bowl(parameters):
    return (parameters["x"] - 17) ** 2 + (parameters["y"] - 16) ** 2


def configured(objective="-f", parameters=(X, Y), limits=None, outcome_limits=None):
    client = Client(random_seed=0)
    client.configure_experiment(parameters, limits)
    client.configure_optimization(objective, outcome_limits)
    return client


def run(client, trials, read=lambda parameters: {"f": bowl(parameters)}, brief=False, **options):
    strategy = ids_strategy(client, seed=0, **options)
    if brief:
        (spec,) = strategy.nodes_by_name["IDS"].generator_specs
        spec.generator_gen_kwargs["model_gen_options"] = BRIEF_SEARCH
    client.set_generation_strategy(strategy)
    for _ in range(trials):
        ((index, parameters),) = client.get_next_trials(1).items()
        client.complete_trial(index, read(parameters))
    return client


def acquisition(client):
    return client._generation_strategy.adapter.generator._acquisition.acqf


@pytest.mark.parametrize(
    ("objective", "read"),
    [
        ("-f", lambda at: {"f": bowl(at)}),
        ("f", lambda at: {"f": (-bowl(at), 0.1)}),
        ("g - 2 * f", lambda at: {"f": (at["x"] - 17) ** 2, "g": -((at["y"] - 16) ** 2)}),
    ],
)
def test_it_minimizes_maximizes_and_combines(objective, read):
    client = run(configured(objective), 11, read)
    table = client.summarize()
    assert table["generation_node"].tolist()[4:6] == ["Sobol", "IDS"]
    assert bowl(table[5:]).min() < 0.5
    assert isinstance(acquisition(client), KernelizedIDS)


def test_batches_and_pending_trials_count_as_information():
    client = run(configured(), 5, beta=9, gain="directed")
    trials = [*client.get_next_trials(3).values(), *client.get_next_trials(1).values()]
    assert len({tuple(trial.values()) for trial in trials}) > 2
    assert len(acquisition(client).X_pending) == len({tuple(t.values()) for t in trials[:3]})
    assert (acquisition(client)._beta, acquisition(client)._gain) == (9, "directed")


def test_the_greedy_point_keeps_parameter_constraints():
    client = run(configured(limits=["x + y <= 29"]), 8, brief=True)
    sums = [*client.summarize().eval("x + y")[1:], float(acquisition(client).greedy.sum())]
    assert max(sums) <= 29 + 1e-5


def test_fixed_and_discrete_parameters_hold_for_the_greedy_point():
    steps = ChoiceParameterConfig("y", [10, 14, 20], "int", is_ordered=True)
    client = run(configured(parameters=[X, steps]), 7)
    (trial,) = client.get_next_trials(1, fixed_parameters={"x": 12.0}).values()
    assert trial["x"] == acquisition(client).greedy[0] == 12
    assert len(acquisition(client)._domain.points) == 3


def test_it_repeats_a_trial():
    client = run(configured("f"), 9, lambda at: {"f": at["x"] + at["y"]})
    table = client.summarize()
    assert table["arm_name"].duplicated().any()
    assert table["generation_node"].iloc[-1] == "IDS"


def test_a_saved_client_goes_on(tmp_path):
    client = run(configured(), 6, beta=3)
    client.save_to_json_file(path := str(tmp_path / "ax.json"))
    loaded = Client.load_from_json_file(path)
    assert len(loaded.get_next_trials(1)) == 1
    assert acquisition(loaded)._beta == 3
    assert type(loaded._generation_strategy.adapter.generator._acquisition).__module__.startswith(
        "kids_bo"
    )


def test_unsupported_set_ups_are_refused_when_built():
    for client, message in (
        (configured("f, g"), "several objectives"),
        (Client(), "configure_optimization first"),
    ):
        with pytest.raises(ValueError, match=message):
            ids_strategy(client)


def test_outcome_constraints_hold_for_the_greedy_point():
    """The best point with `x + y <= 29` is (15, 14)."""
    client = configured(outcome_limits=["g <= 29"])
    run(client, 14, lambda at: {"f": bowl(at), "g": at["x"] + at["y"]}, brief=True)
    greedy = acquisition(client).greedy
    assert greedy.sum() <= 29.05
    assert greedy.tolist() == pytest.approx([15, 14], abs=0.7)


def test_an_unordered_choice_is_a_category_for_the_greedy_point():
    costs = {"a": 9, "b": 5, "c": 0, "d": 7}
    kind = ChoiceParameterConfig("kind", list(costs), "str", is_ordered=False)
    client = configured(parameters=[X, kind])
    run(
        client,
        13,
        lambda at: {"f": (at["x"] - 17) ** 2 + costs[at["kind"]]},
        brief=True,
        initial_trials=9,
    )
    assert acquisition(client).greedy.tolist() == pytest.approx([17, 2], abs=0.5)
    assert acquisition(client).greedy[1] == 2


def test_it_moves_on_from_abandoned_trials():
    client, tried = configured("f", [X]), []
    client.set_generation_strategy(ids_strategy(client, seed=0))
    for _ in range(13):
        ((index, at),) = client.get_next_trials(1).items()
        tried.append(at["x"])
        if at["x"] > 18:
            client.mark_trial_abandoned(index)
        else:
            client.complete_trial(index, {"f": at["x"]})
    abandoned = [round(x, 2) for x in tried if x > 18]
    assert len(set(abandoned)) == len(abandoned)
    assert max(x for x in tried if x <= 18) > 17.5
