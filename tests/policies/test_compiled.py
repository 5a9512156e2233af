"""A compiled round against the plain one. Compiling is slow, so most tests run the traced graph."""

import copy
import os
import pickle
import subprocess
import sys
import warnings
from functools import partial

import pytest
import torch
import torch._inductor
from scipy.stats import chisquare
from torch.testing import assert_close

from kids_bo.experiments import compare, reproduce
from kids_bo.games import LinearGame
from kids_bo.ids.sampling import Dice
from kids_bo.policies import IDS, TwoPointIDS
from kids_bo.problems import get

RUNS = 7
# Torch's compiler warns of this as it is imported, in whichever test comes first.
pytestmark = pytest.mark.filterwarnings(
    "ignore:`torch.jit.script_method` is deprecated:DeprecationWarning"
)


@pytest.fixture
def graphs(monkeypatch):
    """Lists the graphs that would have been compiled."""
    graphs = []
    monkeypatch.setattr(torch._inductor, "compile", lambda graph, _: graphs.append(graph) or graph)
    return graphs


def random_game(m=None):
    feedback = None if m is None else torch.randn(6, m, 3)
    return LinearGame(torch.randn(6, 3), feedback, 0.5 + torch.rand(6))


def assert_follows(compiled, plain, rounds=6):
    """The first round is left out, since its ties are broken by other draws."""
    for round_ in range(rounds):
        actions = compiled.ask()
        plain.ask()
        for name in ("gaps", "gains", "distribution") if round_ else ():
            assert_close(getattr(compiled, name), getattr(plain, name))
        assert (compiled.distribution[range(RUNS), actions] > 0).all()
        readings = torch.randn(RUNS, plain.game.feedback.shape[-2])
        for policy in compiled, plain:
            policy.tell(actions, readings)
        assert_close(compiled.estimated_rewards, plain.estimated_rewards)


def test_machine_code_decides_and_learns_alike_and_changes_no_global_state():
    game = random_game()
    before = torch.get_rng_state().tolist(), list(warnings.filters), torch.get_num_threads()
    compiled = IDS(game, RUNS, 0, compile=True)
    assert before == (torch.get_rng_state().tolist(), warnings.filters, torch.get_num_threads())
    assert_follows(compiled, IDS(game, RUNS, 0), rounds=20)


@pytest.mark.parametrize(
    ("m", "drifts", "options"),
    [
        (None, True, {"beta": "provable"}),
        (None, False, {"gap": "interval", "gain": "ucb", "beta": lambda round_: round_}),
        (None, False, {"gap": "gap-dependent", "gain": "logdet", "method": "deterministic"}),
        (2, False, {"gap": "pairwise", "gain": "plausible", "exponent": 3}),
        (2, True, {"gap": "exact"}),
    ],
)
def test_every_variant_is_traced(graphs, m, drifts, options):
    game = random_game(m).with_drift() if drifts else random_game(m)
    assert_follows(IDS(game, RUNS, 0, compile=True, **options), IDS(game, RUNS, 0, **options))
    assert len(graphs) == 2


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_on_by_itself(graphs, copied):
    game = random_game()
    original, plain = IDS(game, RUNS, 0, compile=True), IDS(game, RUNS, 0)
    assert_follows(original, plain)
    estimates = original.estimated_rewards
    assert_follows(copied(original), plain)
    assert original.estimated_rewards.equal(estimates)


def test_dice_break_ties_evenly_and_apart_in_each_run():
    tied = torch.tensor([False, True, True, False, False, True, True]).expand(2, 20_000, -1)
    dice = Dice(torch.rand(2, 20_000))
    first, second = map(dice.winner, tied)
    assert set(first.tolist()) == {1, 2, 5, 6}
    assert chisquare((7 * first + second).unique(return_counts=True)[1]).pvalue > 0.001


@pytest.mark.parametrize(
    ("build", "bar"),
    [
        (lambda **options: IDS(random_game(), method="exact", **options), 'method="exact"'),
        (lambda **options: IDS(random_game(), gain=abs, **options), "of your own"),
        (lambda **options: TwoPointIDS(random_game(), **options), "TwoPointIDS"),
        (lambda **options: IDS(get("apple-tasting").game, **options), "finite game"),
        (lambda **options: IDS(get("other-context").game, **options), "ContextualGame"),
        (lambda **options: IDS(get("logistic").game, **options), "GLBGame"),
    ],
)
def test_what_cannot_be_compiled_is_refused_by_name(build, bar):
    with pytest.raises(ValueError, match=f"compile=True .*{bar}"):
        build(compile=True)


def test_a_word_is_no_flag():
    for call in partial(IDS, random_game()), partial(compare, "two-spheres"):
        with pytest.raises(ValueError, match="compile must be True or False"):
            call(compile="no")


def test_sweeps_compile_what_they_can(graphs):
    small = {"rounds": 5, "runs": 3, "progress": False}
    policies = "ids,ids-logdet,ucb"  # The second has the exact rule.
    plain, compiled = (compare("two-spheres", policies, compile=c, **small) for c in (False, True))
    assert len(graphs) == 2
    assert [name for name, model in compiled.models.items() if "compiled" in model] == ["ids"]
    others = [each.regret.query("policy != 'ids'") for each in (plain, compiled)]
    assert others[0].equals(others[1])
    reproduce("8.4", compile=True, **small)
    assert len(graphs) > 2


def test_the_lack_of_a_compiler_is_said_plainly(tmp_path):
    script = "from kids_bo.cli import app; app()"
    arguments = "compare", "two-spheres", "--policies=ids", "--rounds=2", "--runs=2", "--compile"
    env = os.environ | {"CXX": "no-such-compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode
    assert "needs a working C++ compiler" in done.stderr
    assert "Traceback" not in done.stderr
