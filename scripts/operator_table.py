"""Rewrites the table that ends docs/ir.md from the operator registry."""

from pathlib import Path

from onefold import ops
from onefold._core import ir as core

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "ir.md"
HEADING = "| Operator | Attributes | Gives |\n| --- | --- | --- |\n"


def attribute_text(name: str, kind: str, optional: bool, default: object) -> str:
    if default is None:
        return f"`{name}{'?' if optional else ''}: {kind}`"
    shown = list(default) if isinstance(default, tuple) else bool(default) if kind == "flag" else default
    return f"`{name}: {kind} = {str(shown).lower()}`"


def table() -> str:
    """Operators that differ only in name share a row."""
    rows: dict[tuple[str, str], list[str]] = {}
    for op in ops.names():
        summary, inputs, attrs, is_users = core.describe_operator(op)
        if is_users:
            continue
        operands = ", ".join(name + "?" * optional + "..." * many for name, optional, many in inputs)
        attributes = ", ".join(attribute_text(*attr) for attr in attrs)
        rows.setdefault((attributes, summary.replace("*", r"\*")), []).append(f"`{op}({operands})`")
    return "".join(
        f"| {', '.join(calls)} | {attrs} | {summary} |\n" for (attrs, summary), calls in rows.items()
    )


def updated(manual: str) -> str:
    return manual[: manual.index(HEADING)] + HEADING + table()


if __name__ == "__main__":
    MANUAL.write_text(updated(MANUAL.read_text()))
