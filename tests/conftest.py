import os
import signal

import pytest
import torch
from hypothesis import settings
from loopback import confined

os.environ.update(confined())
# The workers and the commands that they start share the cores, and idle threads would spin on them.
os.environ["OMP_NUM_THREADS"] = "1"
# Background jobs ignore Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def seeded_float64():
    """Tests write `torch.rand` and get seeded doubles. Those of float32 set it themselves."""
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)
