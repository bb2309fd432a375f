"""Runs random graphs, and prints each fault with the smallest graph that still shows it."""

import argparse
import sys
from pathlib import Path

import numpy as np
import onnx

from .campaign import findings


def save(finding, folder):
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(finding.case.model(), folder / f"{finding.seed}.onnx")
    for run in finding.case.runs:
        np.savez(folder / f"{finding.seed}_run{run}.npz", **finding.case.feed(run))


def main():
    parser = argparse.ArgumentParser(prog="random_graphs", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many graphs to try")
    parser.add_argument("--save", type=Path, metavar="DIR", help="keep the shrunk models and their inputs")
    arguments = parser.parse_args()
    faults = 0
    for finding in findings(range(arguments.first, arguments.first + arguments.count)):
        faults += 1
        print(finding, end="\n\n", flush=True)
        if arguments.save:
            save(finding, arguments.save)
    print(f"{arguments.count} graphs, {faults} with a fault")
    return 1 if faults else 0


sys.exit(main())
