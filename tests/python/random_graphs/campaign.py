"""Tries a range of seeds."""

from dataclasses import dataclass

from .case import Case
from .generate import generate, runnable_targets
from .judge import Fault, judge
from .shrink import shrink


@dataclass
class Finding:
    seed: int
    fault: Fault
    case: Case

    def __str__(self):
        return f"seed {self.seed}, {self.fault.engine}, {self.fault.kind}: {self.fault.detail}\n{self.case}"


def shrunk(seed, case, fault):
    def fails_alike(candidate):
        found = judge(candidate, [fault.engine])
        return found is not None and found.kind == fault.kind

    case = shrink(case, fails_alike)
    return Finding(seed, judge(case, [fault.engine]) or fault, case)


def findings(seeds):
    targets = runnable_targets()
    for seed in seeds:
        case = generate(seed, targets)
        if fault := judge(case):
            yield shrunk(seed, case, fault)
