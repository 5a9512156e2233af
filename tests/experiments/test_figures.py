"""Each figure, at a small size, has its panels and policies, and shows what that size can."""

import pandas as pd
import pytest
from matplotlib.image import imread

from kids_bo.experiments import compare, reproduce
from kids_bo.experiments.figures.index import FIGURES

CHAPTER_5 = ["ids-a-ucb", "ids-a", "ucb", "solid", "solid++"]


def drawn(figure, rounds, runs, titles):
    """Returns a figure's axes and table, once it is known to have drawn the panels so titled."""
    picture, table = reproduce(figure, rounds=rounds, runs=runs, progress=False)
    assert [axes.get_title() for axes in picture.axes] == titles
    assert all(axes.has_data() for axes in picture.axes)
    return picture.axes, table


def curves(figure, rounds, runs, panels):
    """Returns each panel's mean final regrets. `panels` has the policies of each title."""
    all_axes, table = drawn(figure, rounds, runs, list(panels))
    finals = []
    for axes, (title, policies) in zip(all_axes, panels.items(), strict=True):
        rows = table[(table["panel"] == title) & (table["round"] == rounds)]
        final = rows.groupby("policy", sort=False)["regret"].mean()
        assert final.index.tolist() == policies
        ends = [line.get_ydata()[-1] for line in axes.lines[: len(policies)]]
        assert ends == pytest.approx(final.tolist())
        finals.append(final)
    return finals


def by_radius_and_rate(figure, title):
    (axes,), table = drawn(figure, 150, 20, [title])
    assert (table["policy"] == "ucb").equals(table["eta"] == "UCB")
    regret = table["regret"].to_numpy().reshape(3, 4)
    assert table["beta"].unique().tolist() == [4, 16, 64]
    assert table["eta"].unique().tolist() == [0.1, 1, "default", "UCB"]
    assert axes.images[0].get_array().tolist() == regret.tolist()
    return regret


def test_every_figure_has_a_test():
    tests = {name: "test_figure_" + name.replace(".", "_").replace("-", "_") for name in FIGURES}
    assert [name for name, test in tests.items() if test not in globals()] == []


def test_figure_3_1():
    """IDS wins where the quiet arms are nearly as good, and loses where they cost much."""
    titles = ["Regret of ucb less ids-logdet-fast", "Regret of ucb less ids-ucb"]
    all_axes, _ = drawn("3.1", 150, 40, titles)
    for axes in all_axes:
        # The rows are the gaps 0.01, 0.1 and 0.4, and the columns the outer noises 1, 3 and 10.
        lead = axes.images[0].get_array()
        assert lead[0, 2] > 50
        assert lead[2, 1] < -10
        assert abs(lead[:, 0]).max() < 6


def test_figure_3_2():
    """Weights change nothing under equal noise, and matter under unequal noise."""
    variants = ["ids-logdet", "ids-logdet-fast", "ids-logdet-dirac", "ids-ucb"]
    policies = ["ids", *variants, "ucb", "ucb-unweighted"]
    equal, unequal = curves("3.2", 300, 40, {"Equal noise": policies, "Unequal noise": policies})
    assert equal[[*variants, "ucb-unweighted"]].tolist() == pytest.approx([equal["ucb"]] * 5, 0.25)
    assert unequal["ucb"] < 0.9 * unequal["ucb-unweighted"]
    assert unequal["ids"] < unequal["ucb-unweighted"] / 2


def test_figure_5_2():
    """The gains move to the informative action 2, and the optimistic ones do so late."""
    _, table = drawn("5.2", 500, 10, ["Action 0", "Action 1", "Action 2"])
    shares = table.query("round == 500").pivot(index="gain", columns="action", values="share")
    assert shares.sum(axis="columns").tolist() == pytest.approx([1] * 5)
    assert (shares.loc[["a-cell", "logdet", "variance"], 2] > 0.85).all()
    assert shares.loc["ucb", 2] < 0.3
    assert shares.loc["ucb", 2] < shares.loc["a-ucb-cell", 2] < shares.loc["a-cell", 2]


def test_figure_5_3():
    """A-UCB IDS and SOLID++ are close to UCB, and SOLID is worst."""
    (regret,) = curves("5.3", 300, 40, {"Random arms": CHAPTER_5})
    assert regret[["ids-a-ucb", "solid++"]].max() < 2 * regret["ucb"]
    assert regret["solid"] > 1.5 * regret.drop("solid").max()


def test_figure_5_4():
    """The policies that overtake UCB in the long run pay for that early on."""
    (regret,) = curves("5.4", 300, 20, {"End of optimism": CHAPTER_5})
    assert regret[["ids-a", "solid"]].min() > 3 * regret[["ids-a-ucb", "ucb"]].max()
    (axes,), _ = drawn("5.4", 2, 1, ["End of optimism"])
    assert axes.get_xscale() == "log"
    assert axes.lines[-1].get_label() == "slope of the lower bound: 3.2"


def test_figure_5_5():
    """On random arms a small `beta` helps, and `eta` hardly matters."""
    narrow, _, wide = by_radius_and_rate("5.5", "Random arms: regret")
    assert narrow.max() < 0.7 * wide.min()
    assert wide.max() < 1.4 * wide.min()


def test_figure_5_6():
    """At the end of optimism a small `beta` helps too, and a small `eta` explores early."""
    narrow, _, wide = by_radius_and_rate("5.6", "End of optimism: regret")
    assert narrow.max() < 0.8 * wide.min()
    assert narrow[0] > 1.5 * narrow[1:].max()


def test_figure_5_7():
    """Cells or half-spaces, and exact or approximate sampling, make no difference."""
    optimistic = ["ids-a-ucb", "ids-a-ucb-cell", "ids-a-ucb-exact"]
    plain = ["ids-a", "ids-a-cell", "ids-a-exact"]
    panels = dict.fromkeys(["Random arms", "End of optimism"], optimistic + plain)
    for regret in curves("5.7", 150, 40, panels):
        for variants in optimistic, plain:
            assert regret[variants].max() < 1.3 * regret[variants].min()
        assert regret[optimistic].max() < 0.8 * regret[plain].min()


def test_figure_5_8():
    """The Bayesian policies lead the IDS that has the provable radius."""
    policies = ["ids-bayes", "ts", "ids-a-ucb-beta-1", "ids-a-ucb", "ucb"]
    arms, optimism = curves(
        "5.8", 150, 20, dict.fromkeys(["Random arms", "End of optimism"], policies)
    )
    assert arms["ts"] < 0.8 * arms["ids-a-ucb"]
    assert optimism[["ids-bayes", "ids-a-ucb-beta-1"]].max() < 0.75 * optimism["ids-a-ucb"]


def test_figure_6_2():
    """IDS beats forced exploration where any pair may duel, but not PEGE-log on localized duels."""
    ids, forced = ["ids-logdet", "ids-plausible"], ["gcb", "pege-wc", "pege-log"]
    panels = {"Dueling": [*ids, *forced, "maxinp"], "Localized dueling": ids + forced}
    free, localized = curves("6.2", 400, 10, panels)
    assert free[ids].max() < 0.7 * free[forced].min()
    assert localized["pege-log"] < localized[ids].min() / 2


def test_figure_8_1():
    """The solvers are level, and ratings that cost a sale cost each of them more."""
    solvers = ["ids-logdet", "ids-fw-100", "ids-conditional"]
    panels = {
        "random-contexts": ["ids-logdet", "ids-fw-100", "ids-fw-1000", "ids-conditional"],
        "ice-cream-survey (synthetic ratings)": solvers,
        "ice-cream-bandit (synthetic ratings)": solvers,
    }
    _, survey, bandit = curves("8.1", 30, 10, panels)
    assert survey.max() < 1.6 * survey.min()
    assert survey.min() > 2 * bandit.max()


def test_figure_8_2():
    """A bias hurts UCB, and not two-point IDS."""
    titles = ["Confounder: none", "Confounder: repeat", "Confounder: drift"]
    policies = ["ids", "ids-one-point", "ucb", "bose", "semits"]
    none, repeat, drift = curves("8.2", 400, 10, dict.fromkeys(titles, policies))
    for biased in repeat, drift:
        assert biased["ucb"] > 1.3 * none["ucb"]
        assert biased["ids"] < 0.85 * biased["ucb"]


def test_figure_8_3():
    """Two-point IDS withstands both biases, and the drift ruins UCB."""
    titles = ["camelback-calibration", "camelback-drift"]
    policies = ["ids-two-point", "ids-one-point", "ucb"]
    calibration, drift = curves("8.3", 200, 3, dict.fromkeys(titles, policies))
    assert calibration["ids-two-point"] < 0.9 * calibration["ucb"]
    assert drift["ids-two-point"] < drift["ucb"] / 3


def test_figure_8_4():
    """Where only the screen reads, UCB learns nothing, while IDS does as well as ever."""
    titles = ["laser-invasive", "laser-transductive"]
    policies = ["ids", "ids-logdet", "ucb"]
    invasive, transductive = curves("8.4", 300, 5, dict.fromkeys(titles, policies))
    assert transductive[["ids", "ids-logdet"]].max() < transductive["ucb"] / 10
    assert transductive["ids"] < 2 * invasive["ids"]
    assert invasive["ucb"] < transductive["ucb"] / 2


def test_figure_glb_sets():
    """The mixture set is the smallest, and the variance-sensitive one by far the largest."""
    _, table = drawn("glb-sets", 200, 1, ["logistic", "poisson"])
    for _, rows in table.groupby("panel"):
        area = rows.set_index("set")["area"]
        others = area[["likelihood-ratio", "convex"]]
        assert 0 < area["mixture"] < 0.85 * others.min()
        assert area["variance-sensitive"] > 1.5 * others.max()


def test_figure_glb_kappa():
    """A flatter link ruins provable GLM-UCB, and not the policies that follow the local slope."""
    (axes,), table = drawn("glb-kappa", 60, 3, [""])
    assert (axes.get_xlabel(), axes.get_xscale()) == ("kappa", "log")
    regret = table.pivot(index="kappa", columns="policy", values="regret")
    assert regret.shape == (4, 3)
    steepest, flattest = regret.iloc[0], regret.iloc[-1]
    assert flattest["glm-ucb-provable"] > 3 * steepest["glm-ucb-provable"]
    assert flattest[["ids", "ofuglb"]].max() < flattest["glm-ucb-provable"] / 3


def test_the_files_hold_the_same(tmp_path):
    _, table = reproduce(5.3, rounds=6, runs=2, out=tmp_path, progress=False)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "figure-5.3.csv"), table)
    assert imread(tmp_path / "figure-5.3.png").std() > 0
    with pytest.raises(ValueError, match=r"Unknown figure '5\.1'.*Choose from: 3\.1"):
        reproduce("5.1")


def test_a_log_time_axis_shows_the_slope_of_the_lower_bound():
    results = compare("end-of-optimism", "ucb", rounds=100, runs=2, progress=False)
    (axes,) = results.plot(log_time=True).axes
    assert axes.get_xscale() == "log"
    assert axes.lines[-1].get_ydata()[-1] == pytest.approx(3.2 * 4.605, rel=0.01)
