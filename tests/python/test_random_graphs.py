"""Random graphs give the same answer at -O3, at -O0, in the reference evaluator and in ONNX Runtime."""

import os

import pytest

import onefold
from random_graphs.campaign import findings
from random_graphs.generate import generate
from random_graphs.judge import Crash, isolated


@pytest.mark.parametrize(
    "seeds", [range(100), pytest.param(range(100, 2000), marks=pytest.mark.full)], ids=str
)
def test_engines_agree(seeds):
    found = "\n\n".join(map(str, findings(seeds)))
    assert not found, found


def test_a_seed_gives_one_graph():
    first, again, other = (generate(seed, ["host"]).model() for seed in (1, 1, 2))
    assert first == again != other


def test_a_planted_fault_is_found_and_shrunk(monkeypatch):
    compile_rightly = onefold.compile

    def compile_wrongly(model, **options):
        for node in model.graph.node if options.get("opt_level") == 3 else []:
            node.op_type = "Sub" if node.op_type == "Add" else node.op_type
        return compile_rightly(model, **options)

    monkeypatch.setattr(onefold, "compile", compile_wrongly)
    finding = next(findings(range(20)))
    assert (finding.fault.engine, finding.fault.kind) == ("-O3", "difference")
    assert [node.op for node in finding.case.nodes] == ["Add"]


def test_a_dying_process_is_reported():
    with pytest.raises(Crash, match="exit code 3"):
        isolated(os._exit, 3)
