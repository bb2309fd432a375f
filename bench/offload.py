"""Times a model through a back end beside our own kernels: by default, ResNet-50 through oneDNN.

    .venv/bin/python bench/offload.py

The method is that of the suite: a process for each, the answers compared first, then turns in short blocks.
"""

import argparse
import tempfile
from pathlib import Path

import models
import onefold
from onefold._race.engines import EngineSetup
from onefold._race.method import race
from onefold._race.worker import Worker


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--model", default="resnet50", choices=sorted({case.model for case in models.SPEED_CASES})
    )
    parser.add_argument("--offload", default="dnnl", metavar="BACKEND")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()

    path = models.fetch(arguments.model)
    print(f"| Model | Input | Threads | Our kernels, ms | {arguments.offload}, ms | Its time over ours |")
    print("| --- | --- | --- | --- | --- | --- |")
    for case in (case for case in models.SPEED_CASES if case.model == arguments.model):
        inputs = case.inputs()
        shapes = {name: array.shape for name, array in inputs.items()}
        with tempfile.TemporaryDirectory() as scratch:
            ours, theirs = (str(Path(scratch) / name) for name in ("ours.fold", "theirs.fold"))
            onefold.compile(path, shapes=shapes).save(ours)
            onefold.compile(path, shapes=shapes, offload=arguments.offload).save(theirs)
            for threads in arguments.threads:
                with (
                    Worker(EngineSetup("onefold", ours, threads)) as plain,
                    Worker(EngineSetup("onefold", theirs, threads)) as offloaded,
                ):
                    offloaded.name = arguments.offload
                    result = race(plain, [offloaded], inputs, rounds=arguments.rounds)
                peer = result.peers[arguments.offload]
                cells = [
                    models.MODELS[case.model].title,
                    case.label,
                    threads,
                    f"{result.median_ms:.1f}",
                    f"{peer.median_ms:.1f}",
                    f"{peer.speedup:.2f}x",
                ]
                print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
