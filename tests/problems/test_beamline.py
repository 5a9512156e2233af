import math

import cheetah
import pytest
import torch
from torch.testing import assert_close

from kids_bo.problems import beamline
from kids_bo.problems.ares import Ares
from kids_bo.problems.beamline import Beamline, Machine

MICRONS = [[300, -100], [-200, 200], [200, 300], [600, -500], [-30, 40], [300, 200], [30, 30]]
BOUNDS = torch.tensor(list(beamline.VARIABLES.values()), dtype=torch.float64).T


def tracked_by_cheetah(machine, setting):
    q1, q2, cv, q3, ch = setting
    gaps = map(cheetah.Drift, torch.tensor([0.17504, 0.428, 0.204, 0.204, 0.179, 0.45]))
    long, short = torch.tensor([0.122, 0.02])
    magnets = [
        cheetah.Quadrupole(long, q1, machine.q1),
        cheetah.Quadrupole(long, q2, machine.q2),
        cheetah.VerticalCorrector(short, cv),
        cheetah.Quadrupole(long, q3, machine.q3),
        cheetah.HorizontalCorrector(short, ch),
        cheetah.Marker(),
    ]
    names = ["mu_x", "mu_y", "mu_px", "mu_py", "sigma_x", "sigma_y", "sigma_px", "sigma_py"]
    moments = dict(zip(names, torch.cat(machine[3:]), strict=True))
    beam = cheetah.ParameterBeam.from_parameters(**moments, energy=torch.tensor(1e8))
    beam = cheetah.Segment([part for pair in zip(gaps, magnets, strict=True) for part in pair])(
        beam
    )
    return torch.stack([beam.mu_x, beam.mu_y]), torch.stack([beam.sigma_x, beam.sigma_y])


def test_the_optics_are_cheetah_s():
    machines = Beamline(8, 0).machines
    settings = torch.cat([BOUNDS, BOUNDS[0].lerp(BOUNDS[1], torch.rand(6, 5))])
    centres, sizes = beamline.spot(machines, settings)
    for run, fields in enumerate(zip(*machines, strict=True)):
        expected = tracked_by_cheetah(Machine(*fields), settings[run])
        assert_close((centres[run], sizes[run]), expected, rtol=1e-6, atol=1e-10)


def test_the_reference_machine_at_its_start_and_at_its_best():
    machine = Machine(*(1e-6 * torch.tensor(MICRONS)))
    start = beamline.objective(machine, torch.tensor([10.0, -10, 0, 10, 0]))
    assert 1000 * math.exp(-start) == pytest.approx(820.2, abs=0.05)
    assert 1000 * math.exp(-beamline.best_objective(machine)) == pytest.approx(31.5, abs=0.1)


@pytest.mark.parametrize(
    ("drift", "biases"),
    [("smooth", [-0.6 + 0.2106, -0.625 + 0.0735]), ("step", [0, -1.5]), ("none", [0, 0])],
)
def test_drift_and_noise_at_240_and_250_seconds(drift, biases):
    problem, settings = Beamline(4000, 0, drift), BOUNDS.mean(0).expand(4000, 5)
    errors = [problem.observe(settings)[:, 0] - problem.rewards(settings) for _ in range(26)]
    assert [float(error.mean()) for error in errors[-2:]] == pytest.approx(biases, abs=0.003)
    assert errors[0].std() == pytest.approx(0.05, rel=0.05)


def test_the_screen_of_ares_shows_cheetah_s_beam_less_its_own_offset():
    problem = Ares(4, 0)
    settings = torch.tensor([[60, -45, 2e-3, 20, -5e-3]]).expand(4, 5)
    for unknowns, shown in zip(problem.unknowns, problem.observe(settings), strict=True):
        *machine, screen = unknowns.view(-1, 2)
        centre, size = tracked_by_cheetah(Machine(*machine), settings[0])
        assert_close((shown[::2], shown[1::2]), (centre - screen, size), rtol=1e-6, atol=1e-10)


def test_a_finite_screen_fails_where_the_beam_misses_it():
    settings = torch.tensor([[0.0, 0, 0, 0, 0], [0, 0, 6e-3, 0, 0]])
    assert Ares(2, 0, finite=True).observe(settings).isnan().all(-1).tolist() == [False, True]
