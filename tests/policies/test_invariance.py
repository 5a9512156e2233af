"""What IDS makes of any readings depends on no shift, unit, basis or order of the actions."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from kids_bo.games import LinearGame
from kids_bo.policies import IDS


def asked(game, actions, readings, **options):
    policy = IDS(game, seed=0, **options)
    for action, reading in zip(actions, readings, strict=True):
        policy.tell(action[None], reading[None])
    policy.ask()
    return policy


@pytest.mark.parametrize(
    "options",
    [{}, {"gain": "logdet", "method": "exact"}, {"gap": "pairwise", "method": "deterministic"}],
)
@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(1, 3), st.floats(-100, 100), st.integers(-8, 8))
def test_shift_scale_basis_and_order_do_not_matter(options, seed, m, shift, power):
    torch.manual_seed(seed)
    features, feedback, noise_var = torch.randn(6, 3), torch.randn(6, m, 3), 0.5 + torch.rand(6)
    actions, readings = torch.randint(6, (3,)), torch.randn(3, m)
    plain = asked(LinearGame(features, feedback, noise_var), actions, readings, **options)

    order, scale, turn = torch.randperm(6), 10.0**power, torch.linalg.qr(torch.randn(3, 3)).Q
    moved = scale * (features + shift * torch.randn(3))
    game = LinearGame(moved[order] @ turn, feedback[order] @ turn / 7, noise_var[order] / 49)
    other = asked(game, order.argsort()[actions], readings / 7, **options)

    close = {"rtol": 1e-6, "atol": 1e-8}
    assert_close(other.gaps / scale, plain.gaps[:, order], **close)
    assert_close(other.gains, plain.gains[:, order], **close)
    assert_close(other.distribution, plain.distribution[:, order], rtol=0, atol=1e-5)
