import pytest
import torch

from kids_bo.games import FiniteGame, read_game
from kids_bo.policies import IDS

REWARDS, SIGNALS = "0,-1.5,-2\n-2,0,-1\n", "sold,sold,sold\nno sale,sold,sold\n"
EXPECTED = FiniteGame([[0, -1.5, -2], [-2, 0, -1]], [[0, 0, 0], [0, 1, 1]])
NAMED = ",a,b,c\nlow,0,-1.5,-2\nhigh,-2,0,-1\n"


@pytest.fixture
def read(tmp_path):
    def both(rewards, signals, encoding="utf-8"):
        for name, text in ("rewards.csv", rewards), ("signals.csv", signals):
            (tmp_path / name).write_text(text, encoding=encoding)
        return read_game(tmp_path / "rewards.csv", tmp_path / "signals.csv")

    return both


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("rewards", "signals"),
    [
        (REWARDS, SIGNALS),
        ("0;-1,5;-2\r\n-2;0;-1", "1\t1\t1\n0\t1\t1"),
        ("0 -1.5  -2\n-2 0 \u22121", 'y y y\n"no sale" y y'),
        ("Prices,,\n\n# by row\n0,-1.5,-2,\n,,,\n-2,0,-1,\nFrom March", "Signals\n" + SIGNALS),
        (NAMED, SIGNALS),
        (NAMED, "price,C,a,b\nHigh,1,0,1\nlow,1,1,1"),
        (",0,1,2\n0,0,-1.5,-2\n1,-2,0,-1", ",0,1,2\n0,1,1,1\n1,0,1,1"),
        ("price,1,2,3\n1,0,-1.5,-2\n2,-2,0,-1", "price,1,2,3\n1,1,1,1\n2,0,1,1"),
        (",9.5,3,1\n5,0,-1.5,-2\n2,-2,0,-1", ",9.5,3,1\n5,1,1,1\n2,0,1,1"),
        ("#1,0,-1.5,-2\n#2,-2,0,-1", "#1,y,y,y\n#2,n,y,y"),
        ("a,b,c\n" + REWARDS, "a,b,c\na,a,a\nb,c,c"),
        ("a,b,c\n" + REWARDS, "a,b,c\n" + SIGNALS),
        ("low,0,-1.5,-2\nhigh,-2,0,-1", "low,y,y,y\nhigh,n,y,y"),
    ],
)
def test_matrices_as_people_save_them(read, rewards, signals, encoding):
    game = read(rewards, signals, encoding)
    assert torch.equal(game.rewards, EXPECTED.rewards)
    assert torch.equal(
        game.signals[:, :, None] == game.signals[:, None],
        EXPECTED.signals[:, :, None] == EXPECTED.signals[:, None],
    )


def test_signals_and_names_are_kept(read):
    assert read("1,0\n0,1", "1,0\n-3,7").signals.tolist() == [[1, 0], [-3, 7]]
    # No signal tells the last two outcomes apart.
    with pytest.warns(UserWarning, match="hopeless"):
        policy = IDS(read(REWARDS, SIGNALS))
    policy.tell([1], ["no sale"])
    assert policy.estimated_rewards[0, 1] < -1.5
    with pytest.raises(ValueError, match=r"signals \['sold'\], but run 0 has 'no sale'"):
        policy.tell([0], ["no sale"])
    game = read(NAMED, SIGNALS)
    assert (game.action_names, game.outcome_names) == (["low", "high"], ["a", "b", "c"])


@pytest.mark.parametrize(
    ("rewards", "signals", "message"),
    [
        (REWARDS, "y,y\nn,y", "has 2 x 3 rewards, but .* has 2 x 2 cells"),
        (REWARDS, SIGNALS + "no sale,no sale,sold", "has 3 x 3 cells"),
        (REWARDS, "0,1,2\n0,0,0\n3,3,3", "has 3 x 3 cells"),
        ("0,NaN,-2\n-2,0,-1", SIGNALS, "line 1: 'NaN' in the column '2' is no finite reward"),
        (",-1,-2\n-2,0,-1", SIGNALS, "line 1: '' in the column '1'"),
        ("0,-1,-2\n-2,o,-1", SIGNALS, "line 2: 'o' in the column '2' is not a plain number"),
        ("0,-1,-2\n-2,0", SIGNALS, "line 2: other rows have 3 cells, but this one has 2"),
        (REWARDS, "y,y,y\nn,,y", "line 2: '' in the column '2' is no signal"),
        (REWARDS, "y,Y,y\nn,y,y", "'Y' .* may or may not be the same signal as 'y'"),
        (REWARDS, "1,1.0,1\n0,1,1", "'1.0' .* may or may not be the same signal as '1'"),
        (NAMED, ",a,b,c\nlow,1,1,1\nmid,0,1,1", "must have the rewards' names"),
        ("0,1,2\n" + REWARDS, "0,1,2\n" + SIGNALS, "line 1: '0' .* may start a header"),
        ("0,1\n-1,0\n0,-1", "0,1\n0,0\n0,1", "line 1: '0' .* may start a header"),
        ("0," * 1100, SIGNALS, "limit is .* 1,024 outcomes"),
        (REWARDS, "a,b,c\n" + SIGNALS, "has 3 x 3 cells"),
        ("1,1/2\n0,1", "a,a\nb,b", "'1/2' in the column '2' is not a plain number"),
        ("", SIGNALS, "is empty"),
    ],
)
def test_what_is_unclear_is_named(read, rewards, signals, message):
    with pytest.raises(ValueError, match=message):
        read(rewards, signals)
