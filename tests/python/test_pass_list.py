"""docs/passes.md lists the passes and the config keys that there are."""

import re
from pathlib import Path

from onefold import passes

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "passes.md").read_text()


def pass_row(found):
    level = "on request" if found.level > 3 else found.level
    default = "yes" if found.name in [step.name for step in passes.default_pipeline()] else ""
    keys = ", ".join(f"`{key.partition('.')[2]}`" for key in found.config)
    return f"| {found.name} | {level} | {default} | {keys} | {found.summary} |"


def test_the_table_of_passes_is_current():
    wanted = [pass_row(passes.get(name)) for name in passes.names()]
    assert re.findall(r"(?m)^\| \w+ \| (?:\d|on request) \|.*", PAGE) == wanted, "\n".join(wanted)


def test_the_table_of_keys_is_current():
    config = {key: value for name in passes.names() for key, value in passes.get(name).config.items()}
    wanted = {key: str(value).lower() for key, value in config.items()}
    assert dict(re.findall(r"(?m)^\| `(\w+\.\w+)` \| (\S*) \|", PAGE)) == wanted
