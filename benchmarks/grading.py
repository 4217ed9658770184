"""How often `dsh.grade` agrees with published verdicts, and how long it takes.

python -m benchmarks.grading [FOLDER] [--show]

FOLDER holds .jsonl files whose rows have `response_tail`, `gold` and `correct`.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter

import dsh_notebook as dsh
from dsh_notebook.lab.answers.extraction import final_answer
from dsh_notebook.text.plain import one_line, table

GRADED = Path(__file__).resolve().parents[2] / "shared" / "data" / "graded"


def agreement(path, show):
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    started = perf_counter()
    differing = [row for row in rows if dsh.grade(row["response_tail"], row["gold"]) != row["correct"]]
    milliseconds = 1000 * (perf_counter() - started) / len(rows)
    if show:
        for row in differing:
            answer = one_line(final_answer(row["response_tail"]), 90)
            print(f"published {row['correct']!s:5}  {one_line(row['gold'], 60)}  <-  {answer}")
    rejected = sum(row["correct"] for row in differing)
    agreed = f"{1 - len(differing) / len(rows):.1%}"
    return [
        path.stem,
        str(len(rows)),
        agreed,
        str(rejected),
        str(len(differing) - rejected),
        f"{milliseconds:.1f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=GRADED)
    parser.add_argument("--show", action="store_true", help="list the disagreements")
    arguments = parser.parse_args()
    files = sorted(arguments.folder.glob("*.jsonl"))
    if not files:
        parser.error(f"there are no .jsonl files in {arguments.folder}")

    dsh.grade("1 + x", "x + 1")  # Starts the maths process.
    header = ["file", "replies", "agreed", "only we reject", "only we accept", "ms a reply"]
    print(table([header, *(agreement(path, arguments.show) for path in files)]))
    with ThreadPoolExecutor(1) as thread:
        for tower in ("9^9^9^9", "9^{9^{9^{9}}}"):
            started = perf_counter()
            verdict = thread.submit(dsh.grade, tower, "5").result()
            print(f"{tower} in a thread: {verdict} after {perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
