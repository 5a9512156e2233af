import pytest
import torch
from reference import grid
from torch.testing import assert_close

from kids_bo.games import LinearGame, kernel_features


def test_few_kernel_features_reproduce_the_covariance():
    covariance = (-torch.cdist(grid(15, 2), grid(15, 2)).square() / 0.3).exp()
    features = kernel_features(covariance)
    assert features.shape[1] < 60
    assert_close(features @ features.T, covariance, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("covariance", "message"),
    [(torch.ones(2, 3), "shape"), ([[1, 0], [1, 1]], "symmetric"), ([[0, 1], [1, 0]], "negative")],
)
def test_kernel_features_need_a_covariance(covariance, message):
    with pytest.raises(ValueError, match=message):
        kernel_features(covariance)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": torch.ones(3)}, r"features must have shape \(k, d\) or \(runs, k, d\)"),
        ({"features": torch.ones(0, 2)}, "size of features"),
        ({"features": [[1, 0], [torch.nan, 1]]}, r"features\[1, 0\] \(row 1.* is nan"),
        ({"features": [["a"]]}, "features must be a tensor of numbers"),
        ({"feedback": torch.ones(3, 1, 4)}, r"feedback must have shape \(3, m, 3\)"),
        ({"noise_var": 0}, "noise_var must be positive"),
        ({"noise_var": [1, 1]}, "noise_var must have shape"),
        ({"norm_bound": -1}, "norm_bound must be a finite number above 0"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        LinearGame(**{"features": torch.eye(3), **arguments})


def test_with_drift_leaves_the_game_as_it_was():
    game = LinearGame(2 * torch.eye(3), norm_bound=3)
    assert game.with_drift().drift_var == pytest.approx(0.02 * 36)
    assert game.with_drift(0.5).drift_var == 0.5
    assert game.drift_var is None


def test_reversed_arrays_and_lists_of_tensors_are_taken():
    assert torch.equal(LinearGame(torch.eye(3).numpy()[::-1]).features, torch.eye(3).flip(0))
    assert torch.equal(LinearGame(list(torch.eye(3))).features, torch.eye(3))
