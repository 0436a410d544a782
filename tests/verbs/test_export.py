import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from workbench import PIXELS, write_patients

import foldwise
from foldwise import FoldwiseError
from foldwise.models.familiarity import Familiarity

MANUAL = Path(__file__).parents[2] / "docs" / "export.md"


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"effort": "fast"}, id="the default model"),
        pytest.param({"effort": "fast", "precision": "float32", "folds": 2, "pictures": False}, id="float32"),
        pytest.param({"backbone": "resnet18", "effort": "fast"}, id="another backbone"),
        pytest.param({"sensitivity": 0.9, "prevalence": 0.05, **PIXELS}, id="a threshold and a prevalence"),
        pytest.param({"model": "lenet", "epochs": 2, "ratios": "8:1:1", **PIXELS}, id="a network"),
    ],
)
def test_the_graph_answers_as_predict_does(tmp_path, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)
    write_patients(tmp_path / "data", each=2, sign=15)
    write_patients(tmp_path / "new", patients=6, each=1, sign=15, seed=1)
    foldwise.run("data", out="run", group_pattern=r"^p\d+", **settings)
    expected = foldwise.predict("run", "new", out="expected.csv").table
    content = foldwise.export("run", out="model.onnx").path.read_bytes()
    assert not any(path.encode() in content for path in (str(tmp_path), "site-packages", foldwise.__path__[0]))

    session = onnxruntime.InferenceSession("model.onnx")
    about = {name: json.loads(it) for name, it in session.get_modelmeta().custom_metadata_map.items()}
    feed = {
        name: np.array([Image.open(f"new/{file}").resize(it["size"][::-1]) for file in expected.id], dtype=np.float32)
        for name, it in about["preprocessing"].items()
    }
    probabilities, predicted, rarity = session.run(None, feed)
    np.testing.assert_allclose(probabilities, expected[["p_healthy", "p_sick"]], atol=1e-3)
    np.testing.assert_allclose(rarity, expected.rarity, atol=1e-3, rtol=1e-3)
    assert [about["classes"][code] for code in predicted] == list(expected.predicted)

    Image.open(f"new/{expected.id[0]}").save("lesion.png")
    example, names = re.search(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1], {}
    exec(example, names)
    assert "torch" not in example
    assert names["probabilities"][0, 1] == pytest.approx(expected.p_sick[0], abs=1e-3)


def test_a_graph_that_differs_is_not_kept(study, tmp_path, monkeypatch):
    monkeypatch.setattr(Familiarity, "add_to_graph", lambda _, graph, it: graph.op("ReduceMean", it, [1], keepdims=0))
    with pytest.raises(FoldwiseError, match="not kept"):
        foldwise.export(study[1].folder, out=tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
