"""The method of timing: compare the answers, warm up, then take turns in short blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Protocol

import numpy as np

from .agreement import FLOAT32_BOUND, Tensors, check_outputs
from .errors import WrongAnswer

MINIMUM_ROUNDS = 9
BLOCK_S = 0.1

Blocks = list[list[float]]  # For each round, the seconds that each run took.


class Racer(Protocol):
    name: str
    version: str
    open_s: float

    def answer(self, inputs: Tensors) -> Tensors: ...

    def time_block(self, seconds: float) -> list[float]: ...


@dataclass(frozen=True)
class PeerResult:
    median_ms: float
    p95_ms: float
    version: str
    open_s: float
    speedup: float  # The median over the rounds of the peer's time over the contender's.
    speedup_quartiles: tuple[float, float]
    wrong_answer: str | None  # Set when the peer itself disagrees with the judge.


@dataclass(frozen=True)
class RaceResult:
    median_ms: float
    p95_ms: float
    version: str
    open_s: float
    relative_error: float
    rounds: int
    peers: dict[str, PeerResult]


def race(
    contender: Racer,
    peers: Sequence[Racer],
    inputs: Tensors,
    *,
    rounds: int = MINIMUM_ROUNDS,
    block_s: float = BLOCK_S,
    bound: float = FLOAT32_BOUND,
) -> RaceResult:
    """Raises WrongAnswer, before any timing, if the contender disagrees with the judge.

    The judge is ONNX Runtime, or the first peer in a race without it.
    """
    judge = next((peer for peer in peers if peer.name == "onnxruntime"), peers[0])
    expected = judge.answer(inputs)
    error = _check_answer(contender, judge, inputs, expected, bound)
    complaints: dict[str, str] = {}
    for peer in peers:
        if peer is not judge:
            try:
                _check_answer(peer, judge, inputs, expected, bound)
            except WrongAnswer as complaint:
                complaints[peer.name] = str(complaint)

    ours, *theirs = take_turns([contender, *peers], rounds, block_s)
    results = {}
    for peer, blocks in zip(peers, theirs, strict=True):
        ratios = [median(their) / median(our) for their, our in zip(blocks, ours, strict=True)]
        low, middle, high = (float(ratio) for ratio in np.percentile(ratios, [25, 50, 75]))
        results[peer.name] = PeerResult(
            *_latency_ms(blocks), peer.version, peer.open_s, middle, (low, high), complaints.get(peer.name)
        )
    return RaceResult(*_latency_ms(ours), contender.version, contender.open_s, error, rounds, results)


def take_turns(racers: Sequence[Racer], rounds: int, block_s: float) -> list[Blocks]:
    """Returns each racer's timed blocks. The order rotates, so that a drifting clock favours nobody."""
    for racer in racers:
        racer.time_block(2 * block_s)
    blocks: list[Blocks] = [[] for _ in racers]
    for round_number in range(rounds):
        for turn in range(len(racers)):
            index = (round_number + turn) % len(racers)
            blocks[index].append(racers[index].time_block(block_s))
    return blocks


def _check_answer(racer: Racer, judge: Racer, inputs: Tensors, expected: Tensors, bound: float) -> float:
    try:
        return check_outputs(racer.answer(inputs), expected, bound)
    except WrongAnswer as difference:
        raise WrongAnswer(f"{racer.name} differs from {judge.name}: {difference}") from None


def _latency_ms(blocks: Blocks) -> tuple[float, float]:
    """The median and the 95th percentile of all runs."""
    middle, tail = np.percentile(np.concatenate(blocks), [50, 95])
    return 1000 * float(middle), 1000 * float(tail)
