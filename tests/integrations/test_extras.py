import subprocess
import sys

SCRIPT = """
import importlib, sys
sys.modules.update(dict.fromkeys(["ax", "dask", "distributed", "gest_api", "optuna", "xopt"]))
from kids_bo.experiments import compare
compare("random-arms", "ids", rounds=2, runs=2)
for attempt in (
    lambda: importlib.import_module("kids_bo.integrations.ax"),
    lambda: importlib.import_module("kids_bo.integrations.xopt"),
    lambda: importlib.import_module("kids_bo.integrations.optuna"),
    lambda: compare("random-arms", "ids", workers=2),
):
    try:
        attempt()
    except ImportError as error:
        print(str(error).partition("Install it: ")[2])
"""


def test_extras_are_needed_only_on_use_and_then_named():
    lines = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines()
    assert lines == [f"pip install 'kids-bo[{name}]'" for name in ("ax", "xopt", "optuna", "dask")]
