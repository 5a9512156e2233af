import itertools
import math

import cvxpy as cp
import pytest
import torch
from scipy.spatial import ConvexHull
from torch.testing import assert_close

from kids_bo import games
from kids_bo.games import LinearGame, alignment_bound, classify, neighbourhood_graph

EYE = torch.eye(3, dtype=torch.float64)
LOOPS = [(0, 0), (1, 1), (2, 2)]
CLASSES = {
    "bandit": (games.bandit(EYE), "easy"),
    "full information": (games.full_information(EYE), "easy"),
    "dueling": (games.dueling(EYE), "easy"),
    "localized dueling": (games.localized_dueling(EYE), "hard"),
    "split dueling": (games.localized_dueling(EYE, [(0, 1)]), "hopeless"),
    "sets": (games.combinatorial(EYE, 2), "easy"),
    "semi-bandit": (games.combinatorial(EYE, 2, semi_bandit=True), "easy"),
    "transductive": (games.transductive(EYE, EYE), "hard"),
    "too few probes": (games.transductive(EYE, EYE[:2]), "hopeless"),
    "loops": (games.graph_feedback(EYE, LOOPS), "easy"),
    "loopless clique": (
        games.graph_feedback(EYE, list(itertools.permutations(range(3), 2))),
        "easy",
    ),
    "revealing action": (games.graph_feedback(EYE, [(0, 0), (0, 1), (0, 2)]), "hard"),
    "no edges": (games.graph_feedback(EYE, []), "hopeless"),
    "one action": (LinearGame(EYE[:1], torch.zeros(1, 1, 3)), "trivial"),
    "equal actions": (LinearGame(torch.ones(3, 2)), "trivial"),
    "no span": (LinearGame(EYE[:2]), "easy"),
    "informative duplicate": (LinearGame([[1], [-1], [1]], [[[0]], [[0]], [[1]]]), "easy"),
    "informative midpoint": (LinearGame([[1], [-1], [0]], [[[0]], [[0]], [[1]]]), "easy"),
}


@pytest.mark.parametrize("name", CLASSES)
def test_the_class_whatever_the_order_basis_and_units(name):
    game, expected = CLASSES[name]
    assert classify(game) == expected
    k, d = game.features.shape
    order = torch.randperm(k)
    for basis in torch.randn(d, d), torch.logspace(-9, 6, d).diag():
        moved = LinearGame(game.features[order] @ basis, 1e-5 * game.feedback[order] @ basis)
        assert classify(moved) == expected


def test_neighbours_are_the_edges_of_the_convex_hull():
    points = torch.randn(14, 3)
    edges = {
        edge for face in ConvexHull(points).simplices for edge in itertools.permutations(face, 2)
    }
    graph = neighbourhood_graph(LinearGame(points))
    assert {(a, b) for a in graph for b in graph[a]} == edges


def test_a_neighbourhood_holds_duplicates_and_degenerate_actions():
    graph = neighbourhood_graph(LinearGame([[0, 0], [2, 0], [1, 0], [0, 2], [2, 0], [0.5, 0.5]]))
    assert list(graph) == [0, 1, 3, 4]
    assert graph[0] == {1: [0, 1, 2, 4], 3: [0, 3], 4: [0, 1, 2, 4]}


@pytest.mark.parametrize("m", [1, 2])
def test_the_alignment_bound_matches_a_convex_solver(m):
    game, values = LinearGame(torch.randn(5, 3), torch.randn(5, m, 3)), []
    for a, b in itertools.combinations(game.features.numpy(), 2):
        w = cp.Variable((5, m))
        written = sum(game.feedback[c].numpy().T @ w[c] for c in range(5))
        values.append(
            cp.Problem(cp.Minimize(cp.sum(cp.norm(w, axis=1))), [written == a - b]).solve()
        )
    assert alignment_bound(game) == pytest.approx(max(values) ** 2, rel=0.01)


def test_the_alignment_of_the_examples():
    assert alignment_bound(games.bandit(EYE)) == pytest.approx(4)
    assert alignment_bound(games.dueling(EYE), [0, 1, 3]) == pytest.approx(4)
    assert alignment_bound(games.localized_dueling(EYE)) == pytest.approx(16)
    assert alignment_bound(games.localized_dueling(EYE), [0, 4]) == math.inf
    assert alignment_bound(LinearGame(EYE[:1])) == 0


def test_the_examples_read_what_they_should():
    items, theta = torch.randn(4, 3), torch.randn(3)
    r, zero = items @ theta, torch.zeros(())

    def check(game, action, reward, readings):
        assert_close(game.features[action] @ theta, reward)
        assert_close(game.feedback[action] @ theta, torch.stack(list(readings)))

    check(games.full_information(items), 2, r[2], theta)
    graph = games.graph_feedback(items, {(1, 3), (1, 0), (2, 2)})
    check(graph, 1, r[1], r[[0, 3]])
    check(graph, 2, r[2], [r[2], zero])
    check(games.dueling(items), 5, r[1] + r[2], [r[1] - r[2]])
    check(games.combinatorial(items, 3), 1, r.sum() - r[2], [r.sum() - r[2]])
    check(games.combinatorial(items, 3, semi_bandit=True), 1, r.sum() - r[2], r[[0, 1, 3]])
    check(games.transductive(items[:1], items[1:]), 0, r[0], [zero])
    check(games.transductive(items[:1], items[1:]), 2, zero, [r[2]])
    assert games.localized_dueling(items, [(3, 0)]).pairs[:2].tolist() == [[0, 0], [0, 3]]


def test_a_game_too_large_to_list_is_refused_with_its_size():
    with pytest.raises(ValueError, match="there are 137,846,528,820 sets of 20 of 40 items"):
        games.combinatorial(torch.eye(40), 20)
    with pytest.raises(ValueError, match=r"edges must be integers from 0 to 2"):
        games.graph_feedback(EYE, [(0, 3)])


def test_float32_rounding_changes_nothing():
    x, (i, j) = torch.rand(3, 3, dtype=torch.float32), torch.triu_indices(3, 3)
    rounded, exact = (
        LinearGame(x[i] + x[j], (x[i] - x[j])[:, None]),
        games.dueling(x.double() / 3 * 3),
    )
    assert classify(rounded) == "easy"
    assert alignment_bound(rounded) == pytest.approx(alignment_bound(exact), rel=1e-3)
    assert games.lower_bound(rounded, [1, 0, 0]) == pytest.approx(
        games.lower_bound(exact, [1, 0, 0]), rel=1e-3
    )
    for _ in range(5):
        flat = torch.randn(6, 2, dtype=torch.float32) @ torch.randn(2, 4, dtype=torch.float32)
        assert (
            classify(games.graph_feedback(flat, list(itertools.product(range(6), [0, 1]))))
            == "easy"
        )
    tied = torch.tensor([[0.1, 0.2], [0.3, 0], [0, -1]], dtype=torch.float32)
    assert games.lower_bound(LinearGame(tied), [1, 1]) == 0


def test_a_bandit_is_never_hopeless():
    assert classify(LinearGame(EYE + 1e9)) == "easy"
    with pytest.raises(ValueError, match=r"there are 2\.25e\+6018 sets"):
        games.combinatorial(torch.ones(20_000, 1), 10_000)
