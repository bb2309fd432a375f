"""Turns the suite's figures into Markdown."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from models import HEADLINE_MODELS
from onefold._race.method import PeerResult
from results import Compilation, ModelResult, SuiteResult, Timing

BEGIN_MARKER = "<!-- bench:begin -->"
END_MARKER = "<!-- bench:end -->"

_TITLES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
_ABSENT = "-"
_MB = 1e6


def render(suite: SuiteResult) -> str:
    sections = {"Machine": _machine(suite), "Summary": _summary(suite)}
    for threads in suite.limits:
        sections[f"Latency with {_count_threads(threads)}"] = _latency(suite, threads)
    sections["Compiling and loading"] = _compiling(suite)
    sections["Failures"] = _failures(suite)
    sections["Models"] = _table(["Model", "Source"], ([model.title, model.source] for model in suite.models))
    return "\n".join(f"### {title}\n\n{body}\n" for title, body in sections.items() if body)


def splice(page: str, report: str) -> str:
    """Replaces what lies between the page's markers. Raises ValueError if it has none."""
    before, _, rest = page.partition(BEGIN_MARKER)
    _, end, after = rest.partition(END_MARKER)
    if not end:
        raise ValueError(f"it needs the line {BEGIN_MARKER} and, below that, {END_MARKER}")
    return f"{before}{BEGIN_MARKER}\n{report}{END_MARKER}{after}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if len(lines) > 2 else ""


def _count_threads(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def _with_matmul(suite: SuiteResult) -> list[ModelResult]:
    return [*suite.models, suite.matmul] if suite.matmul else suite.models


def _speedup(peer: PeerResult) -> str:
    low, high = peer.speedup_quartiles
    return f"{peer.speedup:.2f}x ({low:.2f}-{high:.2f})"


def _machine(suite: SuiteResult) -> str:
    versions = {}
    for timing in (timing for model in _with_matmul(suite) for timing in model.timings):
        versions["Onefold"] = timing.race.version
        versions.update({_TITLES[name]: peer.version for name, peer in timing.race.peers.items()})
    lines = [f"- CPU: {suite.cpu.name}, with {', '.join(suite.cpu.features)}."]
    if versions:
        lines.append(f"- Engines: {', '.join(f'{name} {version}' for name, version in versions.items())}.")
    sizes = "pinned in every engine" if suite.pinned else "symbolic: one compile serves all of a model's rows"
    lines.append(f"- Sizes are {sizes}.")
    if noise := suite.noise:
        lines.append(
            f"- Noise: {_TITLES[noise.peer]} against itself on {noise.case} with "
            f"{_count_threads(noise.threads)} gives {_speedup(noise.race.peers[noise.peer])}."
        )
    limits = _table(
        ["Threads", "Multiply-add peak, GFLOP/s", "Measured with", "Memory bandwidth, GB/s"],
        (
            [str(threads), f"{limit.peak_gflops:.0f}", limit.isa, f"{limit.bandwidth_gb_s:.1f}"]
            for threads, limit in suite.limits.items()
        ),
    )
    return "\n".join([*lines, "", limits])


def _summary(suite: SuiteResult) -> str:
    headline = [model for model in suite.models if model.name in HEADLINE_MODELS]
    groups = (
        {"Headline": headline, "All": suite.models} if headline != suite.models else {"Headline": headline}
    )
    table = _table(
        ["Models", "Peer", "Threads", "Scored", "Geometric mean", "Worst"],
        (
            [group, _TITLES[peer], str(threads), *_score(members, peer, threads)]
            for group, members in groups.items()
            if members
            for peer in suite.peers
            for threads in suite.limits
        ),
    )
    note = "Speed-up is the peer's time over Onefold's. A model with several rows counts once in a mean."
    if headline:
        note += f"\nHeadline models: {', '.join(model.title for model in headline)}."
    return table and f"{note}\n\n{table}"


def _score(models: Sequence[ModelResult], peer: str, threads: int) -> list[str]:
    means = []
    every_case: dict[str, float] = {}
    for model in models:
        cases = {
            f"{model.title} {timing.label}": result.speedup
            for timing in model.timings
            if timing.threads == threads
            and (result := timing.race.peers.get(peer))
            and not result.wrong_answer
        }
        if cases and not model.failures:
            means.append(geometric_mean(cases.values()))
            every_case |= cases
    scored = f"{len(means)} of {len(models)}"
    if not means:
        return [scored, _ABSENT, _ABSENT]
    worst = min(every_case, key=every_case.__getitem__)
    return [scored, f"{geometric_mean(means):.2f}x", f"{every_case[worst]:.2f}x, {worst}"]


def _latency(suite: SuiteResult, threads: int) -> str:
    header = ["Model", "Input", "Onefold, ms"]
    for peer in suite.peers:
        header += [f"{_TITLES[peer]}, ms", "Speed-up (quartiles)"]
    header += ["GFLOP/s", "Of peak", "Of bandwidth"]
    rows = []
    for model in _with_matmul(suite):
        timings = [timing for timing in model.timings if timing.threads == threads]
        rows += [[model.title, *_latency_cells(suite, timing)] for timing in timings]
        if not timings:
            rows.append([model.title, _ABSENT, "see Failures", *[_ABSENT] * (len(header) - 3)])
    note = (
        "Times are medians. Flops are those of direct convolutions and matmuls; "
        "the bandwidth share is their weights, read once a run."
    )
    return f"{note}\n\n{_table(header, rows)}"


def _latency_cells(suite: SuiteResult, timing: Timing) -> list[str]:
    cells = [timing.label, f"{timing.race.median_ms:.2f}"]
    for name in suite.peers:
        peer = timing.race.peers.get(name)
        if peer is None:
            cells += ["fails", _ABSENT]
        elif peer.wrong_answer:
            cells += ["wrong answer", _ABSENT]
        else:
            cells += [f"{peer.median_ms:.2f}", _speedup(peer)]
    limits = suite.limits[timing.threads]
    nanoseconds = timing.race.median_ms * 1e6
    gflops, gb_s = timing.work.flops / nanoseconds, timing.work.weight_bytes_read / nanoseconds
    shares = (gflops / limits.peak_gflops, gb_s / limits.bandwidth_gb_s)
    return [*cells, f"{gflops:.0f}", *(f"{share:.0%}" for share in shares)]


def _compiling(suite: SuiteResult) -> str:
    header = ["Model", "Sizes", "Compile, s", "Peak memory, MB", "3 x weights + 300, MB", "Load, ms"]
    header += ["ONNX Runtime opens, ms", "Compile / open", "Load / open"]
    rows = [
        [model.title, *_compiling_cells(compilation)]
        for model in suite.models
        for compilation in model.compilations
    ]
    note = "The cache is off. Loading and opening are the best of a few trials, each in a fresh process."
    return f"{note}\n\n{_table(header, rows)}" if rows else ""


def _compiling_cells(compilation: Compilation) -> list[str]:
    cells = [
        compilation.label,
        f"{compilation.seconds:.2f}",
        f"{compilation.peak_rss_bytes / _MB:.0f}",
        f"{3 * compilation.weight_bytes / _MB + 300:.0f}",
    ]
    load_s, open_s = compilation.load_s, compilation.onnxruntime_open_s
    if load_s is None:
        return [*cells, *[_ABSENT] * 4]
    cells.append(f"{1000 * load_s:.1f}")
    if open_s is None:
        return [*cells, *[_ABSENT] * 3]
    return [*cells, f"{1000 * open_s:.0f}", f"{compilation.seconds / open_s:.1f}x", f"{load_s / open_s:.3f}x"]


def _failures(suite: SuiteResult) -> str:
    return "\n".join(
        f"- {model.title}: {message}"
        for model in _with_matmul(suite)
        for message in dict.fromkeys([*model.failures, *model.peer_failures])
    )
