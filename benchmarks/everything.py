"""Runs every command of docs/benchmarks.md, which takes many hours, or minutes with SMOKE_TEST."""

import multiprocessing
import os
import re
import runpy
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from sizes import IS_SMOKE_TEST

ROOT = Path(__file__).resolve().parents[1]
# These imports take longer than most tiny runs, so each run forks from a server that has them.
FORKING = multiprocessing.get_context("forkserver")
FORKING.set_forkserver_preload(["kids_bo.cli", "kids_bo.experiments", "kids_bo.tuning.tuner"])


def commands():
    page = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
    result = list(dict.fromkeys(re.findall(r"`python (benchmarks/(?!everything)[^`]+)`", page)))
    scripts = {path for path in ROOT.glob("benchmarks/*.py") if "typer" in path.read_text("utf-8")}
    unlisted = (
        scripts - {ROOT / command.split()[0] for command in result} - {Path(__file__).resolve()}
    )
    if unlisted:
        sys.exit(f"docs/benchmarks.md has no command for {', '.join(map(str, unlisted))}.")
    return result


def words(command):
    script, *arguments = command.split()
    return [str(ROOT / script), *arguments]


def become(command, folder):
    """Turn this process into the command, which prints into the folder's `out` and `err`."""
    os.chdir(folder)
    for name, stream in ("out", sys.stdout), ("err", sys.stderr):
        with open(name, "w") as file:
            os.dup2(file.fileno(), stream.fileno())
    sys.argv = words(command)
    runpy.run_path(sys.argv[0], run_name="__main__")


def passes(command):
    """Run a command in an empty folder. It must print numbers, of which none is undefined."""
    start = time.perf_counter()
    with TemporaryDirectory() as folder:
        process = FORKING.Process(target=become, args=(command, folder))
        process.start()
        process.join()
        out, err = (Path(folder, name).read_text("utf-8") for name in ("out", "err"))
    has_figures = re.search(r"\d", out) and not re.search(r"\bnan\b", out)
    if process.exitcode or not has_figures:
        print(f"FAILED {command}\n{out}{err}", flush=True)
        return False
    print(f"passed in {time.perf_counter() - start:.0f} s: {command}", flush=True)
    return True


if __name__ == "__main__":
    if IS_SMOKE_TEST:
        with ThreadPoolExecutor(2) as pool:
            sys.exit(not all(list(pool.map(passes, commands()))))
    for command in commands():
        print(f"\n## {command}", flush=True)
        subprocess.run([sys.executable, *words(command)], cwd=ROOT, check=True)
