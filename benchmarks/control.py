"""What the control room costs: `shot` and `page`. The second needs Chromium on the PATH."""

import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import typer
from playwright.sync_api import sync_playwright
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo import Tuner

app = typer.Typer()
KIDS_BO = [sys.executable, "-c", "from kids_bo.cli import app; app()"]
QUIET = "background-networking", "component-update", "sync", "quic"
NAMES = [f"x{number}" for number in range(5)]
TASK = {
    "variables": dict.fromkeys(NAMES, (0, 1)),
    "maximize": "y",
    "start": dict.fromkeys(NAMES, 0.3),
    "max_step": dict.fromkeys(NAMES, 0.1),
}
# The machine takes no time, and notes when it is called. It waits while there is a file "hold".
RIG = """
import os, random, time
rng, calls = random.Random({seed}), open("calls", "a", buffering=1)

def measure(setting):
    while os.path.exists("hold"):
        time.sleep(0.01)
    print(time.time(), file=calls)
    return 1 - sum((x - 0.6) ** 2 for x in setting.values()) + rng.gauss(0, 0.02)
"""
WINDOW = size(20, 2)
# The page ends with its run, so that has a budget which outlasts the measurement.
AMPLE = 2000


def prepare(folder, seed):
    lines = ['maximize = "y"', 'machine = { link = "python", function = "rig:measure" }']
    for name in NAMES:
        lines += [f"variables.{name} = [0, 1]", f"start.{name} = 0.3", f"max_step.{name} = 0.1"]
    (folder / "m.toml").write_text("\n".join(lines))
    (folder / "rig.py").write_text(RIG.format(seed=seed))


def machine(seed):
    rng = np.random.default_rng(seed)
    return lambda at: 1 - sum((x - 0.6) ** 2 for x in at.values()) + 0.02 * rng.normal()


@contextmanager
def command(folder, *words):
    arguments = [*KIDS_BO, *map(str, words)]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def run(folder, budget, *more):
    return command(folder, "run", "m.toml", "--yes", "--finish", "here", "--budget", budget, *more)


def calls(folder):
    return np.loadtxt(folder / "calls")


@app.command()
def shot(runs: int = size(6, 2), readings: int = size(100, 4)):
    """Time the shots around the last of so many readings, against bare ask and tell."""
    ours, bare = [], []
    for seed in range(runs):
        with TemporaryDirectory() as name:
            prepare(folder := Path(name), seed)
            with run(folder, readings + WINDOW // 2) as process:
                process.communicate()
            ours.append(1e3 * np.diff(calls(folder))[-WINDOW:].mean())
        tuner, measure, times = Tuner(**TASK), machine(seed), []
        for _ in range(readings + WINDOW // 2):
            tuner.tell(setting := tuner.ask(), measure(setting))
            times.append(time.time())
        bare.append(1e3 * np.diff(times)[-WINDOW:].mean())
    print_row("kids-bo run, ms a shot", "ask and tell, no journal", "Ratio", header=True)
    print_row(mean_and_error(ours), mean_and_error(bare), ratio(ours, bare))


def long_journal(folder, seed, readings):
    """The settings scatter about the peak, which spares the time of a real run."""
    rng, measure, now = np.random.default_rng(seed), machine(seed), time.time()
    with Tuner(**TASK, journal=folder / "m.jsonl") as tuner:
        for shot in range(-readings, 0):
            setting = dict(zip(NAMES, rng.normal(0.6, 0.05, len(NAMES)), strict=True))
            tuner.tell(setting, measure(setting), now + shot / 2)


def delays(process, folder, earlier, shots):
    """Return the seconds from each call of the machine to its reading in a browser."""
    address = next(m[0] for line in process.stdout if (m := re.search(r"http://\S+", line)))
    with sync_playwright() as playwright:
        flags = [f"--disable-{each}" for each in QUIET]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        tab = browser.new_page()
        tab.set_default_timeout(600_000)
        tab.goto(address)
        tab.evaluate(
            """() => { window.seen = []; new MutationObserver(() => seen.push(
                [Date.now() / 1000, Number(document.getElementById("count")?.textContent ?? 0)]
            )).observe(document.getElementById("status"), { childList: true }) }"""
        )
        (folder / "hold").unlink()
        tab.wait_for_function(f"() => seen.at(-1)?.[1] >= {earlier + shots}")
        times, counts = np.array(tab.evaluate("seen")).T
    seen = times[np.searchsorted(counts, earlier + 1 + np.arange(shots))]
    return (seen - calls(folder)[:shots])[-WINDOW:]


@app.command()
def page(runs: int = size(3, 2), readings: int = size(2000, 10), shots: int = size(60, 4)):
    """Go on from a long journal, with and without a page that a browser has open."""
    seconds, waits = np.zeros((2, runs)), []
    for seed in range(runs):
        for is_watched in 0, 1:
            with TemporaryDirectory() as name:
                prepare(folder := Path(name), seed)
                long_journal(folder, seed, readings)
                if is_watched:
                    (folder / "hold").touch()
                with run(folder, AMPLE, *["--watch", "--port", 0] * is_watched) as process:
                    if is_watched:
                        waits.append(delays(process, folder, readings, shots))
                    else:
                        next(
                            line for line in process.stdout if f"reading {readings + shots}" in line
                        )
                seconds[is_watched, seed] = np.diff(calls(folder)[:shots])[-2 * WINDOW :].mean()
    headings = "Mean delay, s", "Longest", "A shot with the page, ms", "Without", "Ratio"
    alone, watched = 1e3 * seconds
    print_row(*headings, header=True)
    delay = mean_and_error(np.mean(waits, axis=1), 2), f"{np.max(waits):.2f}"
    print_row(*delay, mean_and_error(watched), mean_and_error(alone), ratio(watched, alone))


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
