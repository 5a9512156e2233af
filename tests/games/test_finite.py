import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from kids_bo import games
from kids_bo.games import FiniteGame, classify, explain, plot_cells
from kids_bo.games.classics import blind_choice


def finite(rewards, signals):
    return FiniteGame(
        *([list(map(float, row.split())) for row in text.split(";")] for text in (rewards, signals))
    )


KNOWN = {
    "apple tasting": (games.apple_tasting(), [1, 1], "easy"),
    "full information": (finite("1 0; 0 1", "0 1; 0 1"), [1, 1], "easy"),
    "no feedback": (finite("1 0; 0 1", "0 0; 0 0"), [1, 1], "hopeless"),
    "Example 7.5": (blind_choice(), [1, -1], "trivial"),
    "informative duplicate": (finite("1 0; 1 0; 0 1", "0 0; 0 1; 0 0"), [1, 1, 1], "easy"),
    "labels at 0": (games.label_efficient(0), [1, 0, 0], "trivial"),
    "labels at 0.25": (games.label_efficient(0.25), [1, 1, 1], "easy"),
    "labels at 0.5": (games.label_efficient(0.5), [0, 1, 1], "easy"),
    **{f"labels at {c}": (games.label_efficient(c), [-1, 1, 1], "hard") for c in (0.51, 1, 2)},
    "2 prices": (games.dynamic_pricing(2), [1, 1], "easy"),
    **{f"{d} prices": (games.dynamic_pricing(d), [d - 1] * d, "hard") for d in (3, 4, 5, 6)},
    "2 arms": (games.bernoulli_bandit(2), [3, 3], "easy"),
    "3 arms": (games.bernoulli_bandit(3), [7, 7, 7], "easy"),
    "2 items": (games.finite_dueling(2), [3, 2, 3], "easy"),
    "3 items": (games.finite_dueling(3), [7, 6, 6, 7, 6, 7], "easy"),
    "one action": (finite("1 0", "0 1"), [1], "trivial"),
    "one outcome": (finite("1; 0; 1", "0; 0; 0"), [0, -1, 0], "trivial"),
    "equal rewards": (finite("2 2; 2 2", "0 0; 0 0"), [1, 1], "trivial"),
    "hidden only among the dominated": (
        finite("1 0 0; 0 1 1; -1 -2 -3", "0 1 1; 0 0 0; 0 0 0"),
        [2, 2, -1],
        "easy",
    ),
}


@pytest.mark.parametrize("name", KNOWN)
def test_class_and_cells_whatever_the_order_the_names_and_the_scale(name):
    game, cells, kind = KNOWN[name]
    assert (classify(game), explain(game).cells) == (kind, cells)
    scales = [
        (1e-12, 0, torch.float64),
        (1e9, 0, torch.float64),
        (0.3, 1e6, torch.float64),
        (100, 5e6 + 1, torch.float64),
        (0.37, 1.1, torch.float32),
    ]
    for scale, shift, dtype in scales:
        rows, columns = (torch.randperm(size) for size in game.rewards.shape)
        signals = 100 * torch.randperm(len(rows))[:, None] - 7 * game.signals[rows][:, columns]
        report = explain(
            FiniteGame((scale * game.rewards[rows][:, columns] + shift).to(dtype), signals)
        )
        assert (report.kind, report.cells) == (kind, [cells[a] for a in rows])


def test_the_examples_have_the_published_matrices():
    for game, expected in (
        (games.dynamic_pricing(3), finite("0 -1 -2; -2 0 -1; -2 -2 0", "1 1 1; 0 1 1; 0 0 1")),
        (games.bernoulli_bandit(2), finite("0 0 1 1; 0 1 0 1", "0 0 1 1; 0 1 0 1")),
        (
            games.finite_dueling(2),
            finite("0 0 1 1; 0 .5 .5 1; 0 1 0 1", "0 0 0 0; 0 -1 1 0; 0 0 0 0"),
        ),
    ):
        assert_close((game.rewards, game.signals), (expected.rewards, expected.signals))


def test_a_huge_penalty_does_not_blur_the_other_actions():
    assert classify(finite("-1e9 -1e9; 0 -1; -1 0", "0 1; 0 0; 0 0")) == "hard"
    assert classify(FiniteGame([[4999999, 5e6], [5e6, 4999999]], torch.zeros(2, 2))) == "hopeless"


def test_tables_of_numbers_and_words_are_taken():
    game = FiniteGame(pd.DataFrame([[0, 1], [1, 0]]), pd.DataFrame([["no", "yes"], ["no", "no"]]))
    assert (game.words, game.signals.tolist()) == (["no", "yes"], [[0, 1], [0, 0]])


def test_a_degenerate_cell_is_drawn_despite_float32():
    rewards = [[0.6, 0.5, 0.6], [0.9, 0.5, 0.4], [0.3, 0.3, 0.6], [0.75, 0.5, 0.5]]
    (axes,) = plot_cells(FiniteGame(torch.tensor(rewards).float(), torch.zeros(4, 3))).axes
    assert (len(axes.patches), len(axes.lines)) == (2, 2)


def test_the_report():
    report = explain(finite("-.5 -.5; 0 -1; -1 0; -2 -2; 0 -1", "0 0; 0 0; 0 0; 0 1; 0 0"))
    assert (report.pareto, report.degenerate, report.dominated) == ([1, 2, 4], [0], [3])
    assert (report.duplicates, report.obstacle) == ([[1, 4]], (1, 2))
    assert report.neighbours == {(1, 2): [0, 1, 2, 4], (2, 4): [0, 1, 2, 4]}
    assert "Neighbours: 1 | 2 (with 0, 4); 2 | 4 (with 0, 1)" in str(report)
    pricing = explain(games.dynamic_pricing(5))
    assert list(pricing.neighbours) == list(itertools.combinations(range(5), 2))
    assert "Actions $1 and $3 can be told apart only" in str(pricing)
    assert explain(KNOWN["no feedback"][0]).obstacle == (0, 1)


def test_random_games_match_a_grid_of_distributions():
    counts = torch.tensor(
        [(i, j, 420 - i - j) for i in range(421) for j in range(421 - i)]
    ).double()
    for _ in range(15):
        rewards = torch.randint(3, (4, 3)).double()
        values = counts @ rewards.T
        cells = [counts[values[:, a] == values.amax(dim=-1)] for a in range(4)]
        expected = [int(torch.linalg.matrix_rank(cell)) - 1 if len(cell) else -1 for cell in cells]
        assert explain(FiniteGame(rewards, torch.zeros(4, 3))).cells == expected


def test_the_plot_fills_each_cell_and_keeps_names_as_text():
    rewards = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.5, 0.5, 0], [-1, -1, -1], [1, 0, 0]]
    names = ["$a", "$b$", "c", "mix", "bad", r"\d$"]
    figure = plot_cells(FiniteGame(rewards, torch.zeros(6, 3), actions=names))
    figure.draw_without_rendering()
    (axes,) = figure.axes
    outlines = [patch.get_xy().T for patch in axes.patches]
    areas = [abs(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2 for x, y in outlines]
    assert areas == pytest.approx([np.sqrt(3) / 12] * 3)
    assert [text.get_text() for text in axes.texts][:4] == [r"$a = \d$", "$b$", "c", "mix"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: finite("1 0; 0 1", "0 1 1; 0 1 1"), r"shape \(2, 2\), but has shape \(2, 3\)"),
        (lambda: finite("1 0; nan 1", "0 1; 0 1"), r"rewards\[1, 0\] \(row 1, column 0\) is nan"),
        (lambda: finite("1 0; 0 1", "0 1; 0 .5"), r"or integers.*signals\[1, 1\].* is 0.5"),
        (
            lambda: explain(FiniteGame(torch.rand(201, 2), torch.zeros(201, 2))),
            "at most 200 actions",
        ),
        (lambda: games.bernoulli_bandit(11), "arms must be an integer from 1 to 10"),
        (lambda: plot_cells(games.apple_tasting()), "3 outcomes, but this game has 2"),
        (lambda: games.lower_bound(games.apple_tasting(), [0.4, 0.6]), "has a constraint"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()
