"""Times 4-bit language models beside llama.cpp and ONNX Runtime. Each engine gets a process of its own."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import language_model_files as files
import machine
import report

ROOT = Path(__file__).resolve().parents[1]
PROMPT, LONG_CONTEXT, STEPS = 512, 2048, 48
ENGINES = {
    "onefold": "Onefold, the same Q4_0 file",
    "onefold-int4": "Onefold, `--quantize int4`",
    "llama.cpp": "llama.cpp, Q4_0",
    "onnxruntime": "ONNX Runtime, MatMulNBits",
}
PEERS = ("llama.cpp", "onnxruntime")


@dataclass
class Figures:
    """Rates are tokens a second."""

    decode: float
    prompt: float
    long_decode: float
    weight_bytes: int
    peak_bytes: int = 0


def _rate(run: Callable[[], object], tokens: int, rounds: int) -> float:
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return tokens / statistics.median(seconds)


def _tokens(count: int) -> list[int]:
    return [int(token) for token in np.random.default_rng(0).integers(100, 40000, count)]


def _load(engine: str, model: str, threads: int) -> Any:
    from onefold import llm

    if engine == "onefold":
        return llm.load(files.gguf_file(model), threads=threads)
    return llm.load(files.hugging_face(model), quantize="int4", threads=threads)


def _time_onefold(engine: str, model: str, threads: int) -> Figures:
    """As a user would see it: sampling and spelling included."""
    loaded = _load(engine, model, threads)

    def decoding(context: int) -> float:
        generation = loaded.generate(_tokens(context), max_tokens=STEPS + 1, ignore_end=True)
        list(generation)
        return float(generation.decode_tokens_per_s)

    list(loaded.generate(_tokens(4), max_tokens=4))
    decode = decoding(1)
    prompt = _rate(lambda: list(loaded.generate(_tokens(PROMPT), max_tokens=1)), PROMPT, 2)
    return Figures(decode, prompt, decoding(LONG_CONTEXT), loaded.compiled.explain()["weight_bytes"])


def _time_onnxruntime(model: str, threads: int) -> Figures:
    """Past and present share their buffers, as in onnxruntime-genai."""
    import onnxruntime

    folder = files.genai_folder(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    sizes = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
    shape = (1, sizes["num_key_value_heads"], LONG_CONTEXT + STEPS, sizes["head_size"])
    binding = session.io_binding()
    binding.bind_output("logits")
    caches = {}
    for port in session.get_inputs():
        if port.name.startswith("past_key_values"):
            caches[port.name] = onnxruntime.OrtValue.ortvalue_from_numpy(np.full(shape, 0.1, np.float32))
            binding.bind_ortvalue_input(port.name, caches[port.name])
            binding.bind_ortvalue_output(port.name.replace("past_key_values", "present"), caches[port.name])

    def run(past: int, tokens: list[int]) -> None:
        binding.bind_cpu_input("input_ids", np.array([tokens]))
        binding.bind_cpu_input("attention_mask", np.ones((1, past + len(tokens)), np.int64))
        session.run_with_iobinding(binding)

    def decoding(context: int) -> float:
        return _rate(lambda: [run(context + i, [100]) for i in range(STEPS)], STEPS, 1)  # type: ignore[func-returns-value]

    run(0, _tokens(4))
    prompt = _rate(lambda: run(0, _tokens(PROMPT)), PROMPT, 2)
    return Figures(decoding(1), prompt, decoding(LONG_CONTEXT), (folder / "model.onnx.data").stat().st_size)


def _llama_bench(model: str, threads: Iterable[int], *flags: object) -> list[Any]:
    command = [files.llama_cpp("llama-bench"), "-m", files.gguf_file(model), "-o", "json", "-r", 1, *flags]
    command += ["-t", ",".join(map(str, threads))]
    return list(json.loads(subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout))


def _time_llama_cpp(model: str, threads: int) -> Figures:
    """With flash attention or without, whichever is faster. The long context is timed apart."""
    decode, prompt = (
        max(_llama_bench(model, [threads], "-fa", "0,1", *flags), key=lambda result: result["avg_ts"])
        for flags in (("-p", 0, "-n", STEPS), ("-p", PROMPT, "-n", 0, "--no-warmup"))
    )
    return Figures(decode["avg_ts"], prompt["avg_ts"], 0, decode["model_size"])


def _long_decoding_of_llama_cpp(model: str, threads: list[int]) -> dict[int, float]:
    """One process fills the context once, with the most threads. Flash attention is off, as by default."""
    results = _llama_bench(model, sorted(threads, reverse=True), "-p", 0, "-n", STEPS, "-d", LONG_CONTEXT)
    return {result["n_threads"]: result["avg_ts"] for result in results}


def _work(engine: str, model: str, threads: int) -> None:
    """With 0 threads, only fills the disk cache: compiling is no part of the peak memory."""
    import resource

    if threads == 0:
        _load(engine, model, 1)
        return
    if engine == "llama.cpp":
        figures = _time_llama_cpp(model, threads)
        figures.peak_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    else:
        figures = (
            _time_onnxruntime(model, threads) if engine in PEERS else _time_onefold(engine, model, threads)
        )
        status = Path("/proc/self/status").read_text().split()
        figures.peak_bytes = int(status[status.index("VmHWM:") + 1]) * 1024
    print(json.dumps(asdict(figures)))


def _in_process(engine: str, model: str, threads: int) -> str:
    print(f"{files.TITLES[model]}: {engine}, {threads or 'compiling'}", file=sys.stderr)
    command = [sys.executable, __file__, "--worker", engine, "--models", model, "--threads", str(threads)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _table(results: dict[str, Figures], bandwidth: float) -> str:
    def rate(engine: str, name: str) -> str:
        own = getattr(results[engine], name)
        peers = [getattr(results[peer], name) for peer in PEERS if peer in results]
        return f"{own:.1f}" + (f" ({own / max(peers):.2f}x)" if peers and engine not in PEERS else "")

    header = ["Engine", "Decoding", "Of bandwidth", f"{PROMPT}-token prompt", f"Decoding at {LONG_CONTEXT:,}"]
    rows = [[*header, "Weights, MB", "Peak memory, MB"], ["---"] * 7]
    for engine, figures in results.items():
        share = f"{figures.decode * figures.weight_bytes / (bandwidth * 1e9):.0%}"
        row = [
            ENGINES[engine],
            rate(engine, "decode"),
            share,
            rate(engine, "prompt"),
            rate(engine, "long_decode"),
        ]
        rows.append([*row, f"{figures.weight_bytes / 1e6:.0f}", f"{figures.peak_bytes / 1e6:.0f}"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _measure(given: argparse.Namespace) -> str:
    bandwidths = {n: machine.measure_limits(given.meter, n).bandwidth_gb_s for n in given.threads}
    cpu = machine.describe_cpu()
    text = f"{cpu.name}, with {', '.join(cpu.features)}. ONNX Runtime {version('onnxruntime')}"
    if "llama.cpp" in given.engines:
        stated = subprocess.run([files.llama_cpp("llama-cli"), "--version"], capture_output=True, text=True)
        text += f", llama.cpp {stated.stderr.partition('version: ')[2].splitlines()[0]}"
    text += ".\nRates are tokens a second. In brackets is the ratio to the faster peer.\n"
    for model in given.models:
        for engine in set(given.engines) - set(PEERS):
            _in_process(engine, model, 0)
        long = _long_decoding_of_llama_cpp(model, given.threads) if "llama.cpp" in given.engines else {}
        for threads, bandwidth in bandwidths.items():
            results = {
                name: Figures(**json.loads(_in_process(name, model, threads))) for name in given.engines
            }
            if long:
                results["llama.cpp"].long_decode = long[threads]
            team = f"{threads} thread{'s' * (threads > 1)}"
            text += f"\n### {files.TITLES[model]}, {team}, {bandwidth:.1f} GB/s\n\n"
            text += _table(results, bandwidth) + "\n"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=files.TITLES, default=list(files.TITLES))
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--meter", type=Path, default=ROOT / "build/bin/onefold-machine-limits")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/language-models.md")
    parser.add_argument("--worker", choices=ENGINES, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.worker:
        _work(given.worker, given.models[0], given.threads[0])
        return
    if not given.meter.exists():
        parser.error(f"{given.meter} is missing; build the target onefold-machine-limits")
    text = _measure(given)
    print(text)
    if given.write:
        page = ROOT / "docs/language-models.md"
        page.write_text(report.splice(page.read_text(), text))


if __name__ == "__main__":
    main()
