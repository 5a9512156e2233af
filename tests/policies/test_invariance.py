"""What IDS makes of any readings depends on no shift, unit, basis or order of the actions."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from kids_bo.games import GLBGame, LinearGame
from kids_bo.policies import IDS
from kids_bo.policies.scores import GAINS, GAPS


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


@pytest.mark.parametrize(
    "score", [*(("gain", name) for name in GAINS), *(("gap", name) for name in GAPS)]
)
def test_each_listed_score_is_sound_and_follows_the_actions(score):
    features, order, actions, readings = (
        torch.randn(6, 3),
        torch.randperm(6),
        torch.arange(6),
        torch.randn(6),
    )
    plain = asked(LinearGame(features), actions, readings, **dict([score]))
    other = asked(LinearGame(features[order]), order.argsort(), readings, **dict([score]))
    for own, moved in (plain.gaps, other.gaps), (plain.gains, other.gains):
        assert own.shape == (1, 6)
        assert ((own >= 0) & own.isfinite()).all()
        assert_close(moved, own[:, order])


def test_an_own_gain_may_use_float32():
    def gain(now):
        return now.information_about(torch.ones(1, 2, dtype=torch.float32))

    gains = asked(LinearGame(torch.eye(2), noise_var=1.0), [], [], gain=gain).gains
    assert_close(gains, -torch.full((1, 2), 0.75).log() / 2)
    with pytest.raises(ValueError, match="needs a linear game"):
        IDS(GLBGame(torch.eye(2)), gain=gain)
