"""Whether two LaTeX expressions are equal, decided by math-verify in a process of its own.

SymPy can spend hours on `9^{9^{9^9}}`, inside one C call that no thread can stop. math-verify's own
time-outs are signals, which reach only the main thread. So this file is also the script of a worker
that ends itself when a comparison runs too long, and it imports nothing of ours.
"""

import atexit
import faulthandler
import importlib.metadata
import json
import logging
import math
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

SECONDS = 5
_ANTLR = "antlr4-python3-runtime"


class _Worker:
    """Starts its process on first use, and again after one has ended."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, expected: str, answer: str) -> bool:
        with self._lock:
            verdict = b""
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                verdict = self._exchange([expected, answer, SECONDS])
            finally:
                if not verdict:  # Out of time, or interrupted: a late verdict would go to the next caller.
                    self.stop()
            return verdict == b"True"

    def _start(self) -> None:
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Jupyter's Stop signals the kernel's whole process group.
        )
        # The first comparison loads the parser, which is no reason to call an answer wrong.
        if self._exchange([r"\frac{x}{2}", "x/2", 24 * SECONDS]) != b"True":
            raise ImportError("math-verify does not start")

    def _exchange(self, question: list[object]) -> bytes:
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(OSError):
            self._process.stdin.write(json.dumps(question).encode() + b"\n")
            self._process.stdin.flush()
        return self._process.stdout.readline().strip()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


# One for each process id, because a forked child must share neither the pipes nor the lock.
_workers: dict[int, _Worker] = {}


def equal_maths(expected: str, answer: str) -> bool:
    """False also after `SECONDS`. Raises ImportError or OSError if math-verify cannot run."""
    return _workers.setdefault(os.getpid(), _Worker()).ask(expected, answer)


@atexit.register
def _stop_worker() -> None:
    if worker := _workers.get(os.getpid()):
        worker.stop()


def _differ_in_size(first: Any, second: Any) -> bool:
    """math-verify takes any two numbers below 1e-15 for equal."""
    with suppress(TypeError, AttributeError, OverflowError):  # They are no numbers.
        one, other = abs(complex(first.doit())), abs(complex(second.doit()))
        return max(one, other) < 1e-9 and not math.isclose(one, other)
    return False


def _serve() -> None:
    verdicts, sys.stdout = sys.stdout, sys.stderr  # What a library prints must not pass for a verdict.
    # math-verify names three releases of ANTLR, though its newest parser runs on any from 4.10 to 4.13.
    version = importlib.metadata.version
    if version(_ANTLR).split(".")[1] in ("10", "12", "13"):
        importlib.metadata.version = lambda name: "4.13.2" if name == _ANTLR else version(name)  # type: ignore[assignment]
    from math_verify import LatexExtractionConfig, LatexNormalizationConfig, parse, verify

    logging.disable()
    # LaTeX alone: the plain-expression reader ends in `eval`. Dropping units would make 2t equal 2s.
    tidying = LatexNormalizationConfig(
        basic_latex=True, units=False, malformed_operators=True, nits=True, boxed="all", equations=False
    )
    latex_only = [LatexExtractionConfig(boxed_match_priority=0, normalization_config=tidying)]

    def read(latex: str) -> Any:
        return parse(rf"$\boxed{{{latex}}}$", latex_only, "no_fallback", "first_match", parsing_timeout=None)

    for line in sys.stdin:
        expected, answer, seconds = json.loads(line)
        # This watchdog is a C thread, so it needs neither the interpreter's lock nor a signal.
        faulthandler.dump_traceback_later(seconds, exit=True)
        first, second = read(expected), read(answer)
        verdict = verify(first, second, allow_set_relation_comp=True, timeout_seconds=None)
        verdict = verdict and not _differ_in_size(first[0], second[0])
        faulthandler.cancel_dump_traceback_later()
        print(verdict, file=verdicts, flush=True)


if __name__ == "__main__":
    _serve()
