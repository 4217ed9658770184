"""The benchmarks reach into the source, and nothing else would notice a name that has moved."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_benchmark_can_be_imported():
    modules = ", ".join(f"benchmarks.{file.stem}" for file in ROOT.glob("benchmarks/[a-z]*.py"))
    run = subprocess.run(
        [sys.executable, "-c", f"import {modules}"], cwd=ROOT, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
