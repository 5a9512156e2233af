"""Runs every command of docs/benchmarks.md, which takes many hours, or minutes with SMOKE_TEST."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from sizes import IS_SMOKE_TEST

ROOT = Path(__file__).resolve().parents[1]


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
    return [sys.executable, ROOT / script, *arguments]


def passes(command):
    """Run a command in an empty folder. It must print numbers, of which none is undefined."""
    with TemporaryDirectory() as folder:
        done = subprocess.run(words(command), cwd=folder, capture_output=True, text=True)
    has_figures = re.search(r"\d", done.stdout) and not re.search(r"\bnan\b", done.stdout)
    if done.returncode or not has_figures:
        print(f"FAILED {command}\n{done.stdout}{done.stderr}", flush=True)
        return False
    print(f"passed {command}", flush=True)
    return True


if __name__ == "__main__":
    if IS_SMOKE_TEST:
        with ThreadPoolExecutor(2) as pool:
            sys.exit(not all(list(pool.map(passes, commands()))))
    for command in commands():
        print(f"\n## {command}", flush=True)
        subprocess.run(words(command), cwd=ROOT, check=True)
