"""The figures that a run of the suite produces."""

from dataclasses import dataclass, field

from machine import Cpu, Limits
from onefold._race.method import RaceResult
from workload import Workload


@dataclass(frozen=True)
class Compilation:
    label: str  # The pinned case, or "symbolic".
    seconds: float
    peak_rss_bytes: int
    weight_bytes: int
    load_s: float | None
    onnxruntime_open_s: float | None


@dataclass(frozen=True)
class Timing:
    label: str
    threads: int
    work: Workload
    race: RaceResult


@dataclass
class ModelResult:
    name: str
    title: str
    source: str
    compilations: list[Compilation] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # Any one of these keeps the model out of the means.
    peer_failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NoiseCheck:
    peer: str
    case: str
    threads: int
    race: RaceResult


@dataclass(frozen=True)
class SuiteResult:
    cpu: Cpu
    limits: dict[int, Limits]  # By thread count.
    peers: list[str]
    pinned: bool
    models: list[ModelResult]
    matmul: ModelResult | None
    noise: NoiseCheck | None
