"""Runs clang-tidy on the project's sources, skipping those whose inputs are unchanged since they passed.

Arguments narrow it to the files under those paths.
"""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
# An empty file for each fingerprint that has passed. Checkouts share it, as they share ccache.
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "onefold-tidy"
FOLDERS = ["src", "tools", "python", "bench", "tests"]
# From version 22 the checks skip system headers, which makes them twice as fast.
TIDY = shutil.which("clang-tidy-22") or "clang-tidy-19"


def output_of(command: list[str], folder: Path | str = ROOT) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout


@cache
def content_hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def tool_version() -> str:
    return output_of([TIDY, "--version"]).strip().partition("\n")[0]


def fingerprint(entry: dict[str, str]) -> str:
    """A hash of the tool, its settings, the compiler's flags, and every file that the source includes."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = output_of([*command, "-M"], entry["directory"])
    files = [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    source = Path(entry["file"])
    settings = [file for folder in source.parents if (file := folder / ".clang-tidy").exists()]
    flags = [word for word in command if word.startswith(("-D", "-U", "-W", "-f", "-std"))]
    parts = [tool_version(), *flags, *map(content_hash, [source, *files, *settings])]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def passes(entry: dict[str, str]) -> bool:
    stamp = PASSED / fingerprint(entry)
    if stamp.exists():
        return True
    run = subprocess.run(
        [TIDY, "--quiet", "-p", BUILD, entry["file"]], capture_output=True, text=True, check=False
    )
    if run.returncode != 0:
        print(run.stdout or run.stderr, end="", flush=True)
        return False
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    return True


def main() -> int:
    wanted = [Path(path).resolve() for path in sys.argv[1:]] or [ROOT / folder for folder in FOLDERS]
    entries = [
        entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if any(Path(entry["file"]).resolve().is_relative_to(path) for path in wanted)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(passes, entries))
    print(f"clang-tidy: {passed} of {len(entries)} files pass")
    return 0 if entries and passed == len(entries) else 1


if __name__ == "__main__":
    sys.exit(main())
