"""The disk cache: when it is used, when it must not be, and how it fails."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import onefold
from small_models import WEIGHT, X, dense, dense_answer, saved


@pytest.fixture
def cache(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ONEFOLD_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def is_cached(cli, model, *flags):
    return cli.json("compile", model, "-o", "out.fold", *flags)["cached"]


def test_the_second_compile_is_a_hit_whatever_the_path_and_threads(cli, cache):
    assert not is_cached(cli, saved(dense()))
    first = Path("out.fold").read_bytes()
    assert is_cached(cli, saved(dense(), "copy.onnx"), "--threads", 1)
    assert Path("out.fold").read_bytes() == first
    assert cache.stat().st_mode & 0o077 == 0


def test_each_option_has_its_own_entry(cli, cache):
    model = saved(dense())
    for flags in [
        "",
        "-O2",
        "--dim batch=2",
        "--dim batch=3",
        "--shape x=2x4",
        "--target x86-64-v2",
        "--fast-math",
        "--config FuseOps.max_depth=10",
        "--disable-pass EliminateCommonSubexpr",
    ]:
        assert not is_cached(cli, model, *flags.split()), flags
        assert is_cached(cli, model, *flags.split()), flags


def test_changed_external_weights_are_noticed(cache):
    onnx.save(dense(), "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    for weight in (WEIGHT, -WEIGHT):
        Path("weights").write_bytes(weight.tobytes())
        np.testing.assert_array_equal(onefold.compile("model.onnx")(X)[0], dense_answer(X, weight))
    assert len(list(cache.iterdir())) == 2


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + bytes([b[-1] ^ 1])])
def test_a_damaged_entry_is_rebuilt(cli, cache, damage):
    model = saved(dense())
    is_cached(cli, model)
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert not is_cached(cli, model)
    assert is_cached(cli, model)


def test_it_can_be_bypassed(cli, cache):
    model = saved(dense())
    assert not is_cached(cli, model, "--no-cache")
    onefold.compile(model, cache=False)
    assert not cache.exists()
    is_cached(cli, model)
    assert not is_cached(cli, model, "--no-cache")
    assert not is_cached(cli, model, "--dump-dir", "dump")
    assert any(Path("dump").iterdir())


def test_a_cache_that_cannot_be_written_only_warns(cli, cache):
    cache.write_text("a file in the folder's place")
    assert "not cached" in cli("compile", saved(dense()), "-o", "out.fold").stderr
    with pytest.warns(RuntimeWarning, match="not cached"):
        np.testing.assert_array_equal(onefold.compile(dense())(X)[0], dense_answer(X))


def test_the_cap_drops_the_entry_used_longest_ago(cli, cache, monkeypatch):
    monkeypatch.setenv("ONEFOLD_CACHE_MB", "1")
    cache.mkdir()
    (cache / "mine.fold").write_bytes(bytes(2 << 20))
    a, b, c = (saved(dense(np.full((384, 256), i + 1, np.float32)), f"{i}.onnx") for i in range(3))
    is_cached(cli, a)
    is_cached(cli, b)
    for entry in cache.iterdir():
        os.utime(entry, (0, 0))
    assert is_cached(cli, a)
    is_cached(cli, c)
    assert [is_cached(cli, model) for model in (a, c, b)] == [True, True, False]
    assert (cache / "mine.fold").exists()


def test_the_default_folder(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("ONEFOLD_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for xdg, folder in [(tmp_path / "xdg", "xdg/onefold"), ("", "home/.cache/onefold")]:
        monkeypatch.setenv("XDG_CACHE_HOME", str(xdg))
        is_cached(cli, saved(dense()))
        assert len(list(Path(folder).iterdir())) == 1
