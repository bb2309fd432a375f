"""The linter of include lines must notice a breach."""

import runpy
from pathlib import Path

breaches = runpy.run_path(str(Path(__file__).resolve().parents[2] / "scripts" / "check_layers.py"))[
    "breaches"
]


def test_breaches_are_found_and_indirect_uses_are_allowed(tmp_path):
    files = {
        "base/CMakeLists.txt": "onefold_layer(base)",
        "base/up.cpp": '#include "codegen/plain.h"',
        "codegen/CMakeLists.txt": "onefold_layer(codegen USES base)",
        "codegen/plain.h": "#include <vector>",
        "codegen/inner.h": "#include <llvm/IR/Module.h>",
        "driver/CMakeLists.txt": "onefold_layer(driver USES codegen)",
        "driver/good.cpp": '#include "base/a.h"\n#include "codegen/plain.h"',
        "driver/leak.cpp": '#include "codegen/inner.h"\n#include "llvm/IR/Module.h"\n#include "../base/a.h"',
    }
    for name, text in files.items():
        path = tmp_path / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    places = [breach.partition(": ")[0] for breach in breaches(tmp_path / "src")]
    assert places == ["src/base/up.cpp:1", *(f"src/driver/leak.cpp:{line}" for line in (1, 2, 3))]
