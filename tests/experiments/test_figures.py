import pandas as pd
import pytest
from matplotlib.image import imread

from kids_bo.experiments import compare, reproduce
from kids_bo.experiments.figures.index import FIGURES


@pytest.mark.parametrize("figure", FIGURES)
def test_every_figure_draws_each_panel_and_returns_its_numbers(figure):
    picture, table = reproduce(figure, rounds=6, runs=2, progress=False)
    assert all(axes.has_data() for axes in picture.axes)
    assert table[{"5.2": "share", "glb-sets": "area"}.get(figure, "regret")].between(0, 100).all()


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
