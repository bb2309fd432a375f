"""The method of timing, tried on scripted engines and on ONNX Runtime against itself."""

import math
import subprocess
import sys

import numpy as np
import onnx
import onnx.parser
import pytest

from onefold._race.agreement import check_outputs, relative_error
from onefold._race.engines import EngineSetup, require_peers
from onefold._race.errors import RaceError, WrongAnswer
from onefold._race.method import race
from onefold._race.worker import Worker

INPUTS = {"x": np.array([-1, 2, 3], dtype=np.float32)}


class ScriptedEngine:
    version = "1"
    open_s = 0.0

    def __init__(self, name, turns, seconds, answer=1.0):
        self.name, self._turns, self._answer = name, turns, answer
        self._seconds = iter(seconds)

    def answer(self, inputs):
        return {"y": np.float32([self._answer])}

    def time_block(self, seconds):
        self._turns.append(self.name)
        return [next(self._seconds)]


@pytest.fixture
def relu_path(tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[n] x) => (float[n] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "relu.onnx")
    return str(tmp_path / "relu.onnx")


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([1.0, -8.0], [0.0, -8.0], 0.125),
        ([0.0], [0.0], 0),
        ([1e-30], [0.0], math.inf),
        ([], [], 0),
        (3.0, 2.0, 0.5),
        ([math.nan, math.inf, 3.0], [math.nan, math.inf, 2.0], 0.5),
        ([math.nan, 1.0], [1.0, 1.0], math.inf),
        ([1.0], [math.nan], math.inf),
        ([-math.inf], [math.inf], math.inf),
        ([2**40], [2**40], 0),
        ([2**40 + 1], [2**40], math.inf),
    ],
)
def test_relative_error(actual, expected, error):
    assert relative_error(np.array(actual), np.array(expected)) == error


@pytest.mark.parametrize(
    ("actual", "message"),
    [
        ({"z": np.ones(2, np.float32)}, "the outputs are"),
        ({"y": np.ones(1, np.float32)}, r"is float32\[1\], expected float32\[2\]"),
        ({"y": np.ones(2, np.float64)}, "is float64"),
        ({"y": np.float32([1, 1.0002])}, "off by 0.0002"),
    ],
)
def test_a_wrong_output_is_described(actual, message):
    with pytest.raises(WrongAnswer, match=message):
        check_outputs(actual, {"y": np.ones(2, np.float32)})


def test_everyone_warms_up_and_then_goes_first_in_turn():
    turns = []
    ours, *peers = (ScriptedEngine(name, turns, [1] * 10) for name in "abc")
    race(ours, peers, INPUTS)
    assert "".join(turns) == "abc" + "abcbcacab" * 3


def test_speedup_pairs_the_rounds_and_ignores_warm_up_and_outliers():
    ours = ScriptedEngine("onefold", [], [100, 1, 2, 3, 4, 5, 6, 7, 8, 9])
    peer = ScriptedEngine("onnxruntime", [], [1, 500, 4, 6, 8, 10, 12, 14, 16, 18])
    result = race(ours, [peer], INPUTS)
    assert result.median_ms == 5000
    assert result.peers["onnxruntime"].median_ms == 12000
    assert result.peers["onnxruntime"].speedup == 2
    assert result.peers["onnxruntime"].speedup_quartiles == (2, 2)


def test_a_wrong_answer_is_never_timed():
    turns = []
    ours, peer = ScriptedEngine("onefold", turns, [], answer=1.01), ScriptedEngine("onnxruntime", turns, [])
    with pytest.raises(WrongAnswer, match="onefold differs from onnxruntime"):
        race(ours, [peer], INPUTS)
    assert not turns


def test_onnxruntime_judges_the_other_peers():
    peers = [ScriptedEngine("openvino", [], [1] * 10, answer=2), ScriptedEngine("onnxruntime", [], [1] * 10)]
    result = race(ScriptedEngine("onefold", [], [1] * 10), peers, INPUTS)
    assert "openvino differs from onnxruntime" in result.peers["openvino"].wrong_answer
    assert result.peers["onnxruntime"].wrong_answer is None


def test_a_missing_peer_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(RaceError, match="pip install openvino"):
        require_peers(["onnxruntime", "openvino"])


def test_onnxruntime_races_itself_in_two_processes(relu_path):
    setup = EngineSetup("onnxruntime", relu_path, threads=1)
    with Worker(setup) as first, Worker(setup) as second:
        assert first.answer(INPUTS)["y"].tolist() == [0, 2, 3]
        result = race(first, [second], INPUTS, block_s=0.002)
    assert result.relative_error == 0
    assert 0 < result.median_ms <= result.p95_ms
    assert result.peers["onnxruntime"].open_s > 0


def test_an_engines_errors_reach_the_caller(relu_path):
    with pytest.raises(RaceError, match=r"^onnxruntime: .*missing\.onnx"):
        Worker(EngineSetup("onnxruntime", relu_path.replace("relu.onnx", "missing.onnx"), threads=1))
    with Worker(EngineSetup("onnxruntime", relu_path, threads=1)) as worker:
        with pytest.raises(RaceError, match=r"^onnxruntime: "):
            worker.answer({"wrong_name": INPUTS["x"]})
        worker._process.kill()
        with pytest.raises(RaceError, match="died with exit code -9"):
            worker.answer(INPUTS)


@pytest.mark.parametrize(
    ("peer", "message"), [("nobody", "unknown peer"), ("onnxruntime", "as an .npz file")]
)
def test_the_command_fails_with_one_message(relu_path, peer, message):
    files = ["--model", relu_path, "--fold", relu_path, "--inputs", relu_path]
    command = [sys.executable, "-m", "onefold._race", *files, "--against", peer]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (child.returncode, child.stdout) == (1, "")
    (line,) = child.stderr.splitlines()
    assert message in line
