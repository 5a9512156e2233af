"""Runs every command of docs/benchmarks.md in turn, which takes some hours."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

if __name__ == "__main__":
    page = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
    for command in dict.fromkeys(re.findall(r"`python (benchmarks/(?!everything)[^`]+)`", page)):
        print(f"\n## {command}", flush=True)
        subprocess.run([sys.executable, *command.split()], cwd=ROOT, check=True)
