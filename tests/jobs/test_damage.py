"""Damage is noticed by checksum: a model is refused, and whatever can be made again is."""

import json
import os
import shutil
import stat
from dataclasses import replace

import numpy as np
import pytest

import foldwise
from foldwise import FoldwiseError
from foldwise.jobs.cache import cache_folder, open_cache
from foldwise.jobs.tensors import Stages
from foldwise.models import folder as model_folder


def flip_last_bit(content):
    return content[:-1] + bytes([content[-1] ^ 1])


def zero_second_half(content):
    return content[: len(content) // 2].ljust(len(content), b"\0")


def cut_short(content):
    return content[: len(content) // 2]


def damage(path, harm):
    path.write_bytes(harm(path.read_bytes()))


HARMS = [flip_last_bit, zero_second_half, cut_short]


@pytest.mark.parametrize("harm", HARMS)
def test_damaged_weights_are_refused(study, tmp_path, harm):
    model = shutil.copytree(study[1].model, tmp_path / "model")
    damage(model / "model.safetensors", harm)
    with pytest.raises(FoldwiseError, match=r"damaged.*model\.safetensors"):
        foldwise.predict(model, study[0], out=tmp_path / "p.csv")


def test_changed_settings_are_refused_but_other_line_endings_are_not(study, tmp_path):
    settings = shutil.copytree(study[1].model, tmp_path / "model") / "model.json"
    damage(settings, lambda it: it.replace(b"\n", b"\r\n"))
    assert model_folder.load_model(settings.parent).target.names == ("healthy", "sick")
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"classes": ["sick", "healthy"]}))
    with pytest.raises(FoldwiseError, match=r"damaged.*model\.json"):
        model_folder.load_model(settings.parent)


@pytest.mark.parametrize("name", ["config.json", "second/model.safetensors"])
def test_damaged_bundled_weights_are_refused(study, tmp_path, monkeypatch, name):
    def bundle(_, folder):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text("weights")

    monkeypatch.setattr(model_folder, "bundle_weights", bundle)
    model_folder.save_model(replace(model_folder.load_model(study[1].model), name="kept"), tmp_path, bundle=True)
    assert model_folder.load_model(tmp_path).name == "kept"
    damage(tmp_path / "backbone" / name, flip_last_bit)
    with pytest.raises(FoldwiseError, match=f"damaged.*backbone/{name}"):
        model_folder.load_model(tmp_path)


def test_a_run_whose_model_was_deleted_is_completed(study, tmp_path):
    run = shutil.copytree(study[1].folder, tmp_path / "run")
    shutil.rmtree(run / "model")
    foldwise.run(study[0], out=run, group_pattern=r"^p\d+", backbone="pixels")
    assert model_folder.model_key(run / "model") == model_folder.model_key(study[1].model)


@pytest.mark.parametrize("harm", [*HARMS, lambda it: it.replace(b"0.25", b"0.75"), lambda it: b""])
def test_a_damaged_stage_counts_as_not_done(tmp_path, harm):
    stages = Stages(tmp_path)
    stages.write("0", ({"share": 0.25}, {"scores": np.arange(1.0, 501).reshape(5, -1).T, "one": np.array(1)}))
    assert stages.has("0")
    damage(tmp_path / "0.safetensors", harm)
    assert not stages.has("0")


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDWISE_CACHE", str(tmp_path))
    return tmp_path / "features.sqlite"


ENTRIES = {f"key{it}": f"<value {it}>".encode() * 200 for it in range(40)}


@pytest.mark.parametrize(
    "harm",
    [
        zero_second_half,
        cut_short,
        lambda it: b"not a database" * 500,
        lambda it: it.replace(b"<value 7>", b"<value 8>", 1),
        lambda it: it.replace(b"value BLOB", b"valuf BLOB"),
        lambda it: it.replace(b"CREATE TABLE", b"CREATE \xff\xfeBLE"),
    ],
)
def test_a_damaged_cache_gives_no_wrong_entry_and_fills_again(database, harm):
    with open_cache() as cache:
        cache.put(ENTRIES.items())
    damage(database, harm)
    with open_cache() as cache:
        found = {key: cache.get(key) for key in ENTRIES}
        assert None in found.values()
        assert all(it in (None, ENTRIES[key]) for key, it in found.items())
        cache.put(ENTRIES.items())
        assert {key: cache.get(key) for key in ENTRIES} == ENTRIES


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such rights")
@pytest.mark.parametrize("was_there", [False, True])
def test_the_cache_is_private_in_a_folder_that_others_can_read(database, was_there):
    database.parent.chmod(0o755)
    if was_there:
        database.touch(0o644)
        (database.parent / "weights").mkdir(0o755)
    with open_cache() as cache:
        cache.put(ENTRIES.items())
    rights = [stat.S_IMODE(it.stat().st_mode) for it in (database, cache_folder("weights"), database.parent)]
    assert rights == [0o600, 0o700, 0o755]
