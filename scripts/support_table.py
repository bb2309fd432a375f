"""Rewrites the table that ends docs/onnx-support.md from the importer's own table."""

from pathlib import Path

from onefold import _core

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "onnx-support.md"
HEADING = "| Domain | From opset | Operators |\n| --- | --- | --- |\n"


def table() -> str:
    rows: dict[tuple[str, int], list[str]] = {}
    for domain, name, since in _core.onnx_operators():
        rows.setdefault((domain or "ai.onnx", since), []).append(name)
    return "".join(
        f"| {domain} | {since} | {', '.join(names)} |\n" for (domain, since), names in sorted(rows.items())
    )


def updated(manual: str) -> str:
    return manual[: manual.index(HEADING)] + HEADING + table()


if __name__ == "__main__":
    MANUAL.write_text(updated(MANUAL.read_text()))
