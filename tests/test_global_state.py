import subprocess
import sys

SCRIPT = """
import random, warnings
import gpytorch, matplotlib, numpy, torch
from botorch.optim import optimize_acqf  # BoTorch loads its parts on first use.

def state():
    return (
        torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist(), random.getstate(),
        torch.get_default_dtype(), torch.get_num_threads(), torch.is_grad_enabled(),
        list(warnings.filters), dict.copy(matplotlib.rcParams),
        gpytorch.settings.max_cholesky_size.value(),
    )

torch.set_num_threads(2)  # Experiments run on one thread, and must put this back.
before = state()
import kids_bo.acquisitions, kids_bo.cli, kids_bo.models, kids_bo.policies
from kids_bo.experiments import compare
compare("camelback-drift", rounds=2, runs=2, progress=False).plot()
tuner = kids_bo.Tuner({"a": (0, 1)}, maximize="y")
tuner.run(lambda setting: setting["a"], 6, progress=False)
tuner.plots()
compare("branin", rounds=6, runs=1, progress=False)
print([index for index, (old, new) in enumerate(zip(before, state())) if old != new])
"""


def test_importing_and_calling_us_changes_no_global_state():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "[]\n"
