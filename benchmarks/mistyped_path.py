"""How long each command takes to report a mistyped path, as a ratio to `--help`.

    python benchmarks/mistyped_path.py [--repeats 5]

Each command runs in a fresh process, in turns with `--help`. The best wall time of each counts.
"""

import argparse
import subprocess
import sys
import tempfile
import time

HELP = "--help"
COMMANDS = (
    "audit absent",
    "audit . --test absent",
    "audit . --model absent.ckpt",
    "forecast absent.csv --target y",
    "curve absent.csv",
    "reproduce --data absent",
    "sweep absent.toml",
    "report absent",
)


def seconds(command, folder):
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", "featrace", *command.split()], cwd=folder, capture_output=True
    )
    elapsed = time.perf_counter() - start
    assert command == HELP or b"no such" in result.stderr, result.stderr
    return elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    times = {command: [] for command in (HELP, *COMMANDS)}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(parser.parse_args().repeats):
            for command, own in times.items():
                own.append(seconds(command, folder))
    for command, own in times.items():
        print(f"{command:32} {min(own):.2f} s, {min(own) / min(times[HELP]):.2f} of --help")


if __name__ == "__main__":
    main()
