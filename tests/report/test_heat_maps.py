import numpy as np
from PIL import Image

import foldwise
from foldwise.embeddings.occlusion import WINDOWS_A_SIDE, as_heat, windows


def test_what_covering_any_place_costs_is_not_drawn():
    sign = np.zeros((WINDOWS_A_SIDE, WINDOWS_A_SIDE))
    sign[2, 6] = 1
    for offset in (-50, 0, 50):
        drops = sign.ravel() + offset * windows(20, 20).mean(axis=(1, 2))
        heat = as_heat(drops[None, :, None])[0, ..., 0]
        assert heat.argmax() == sign.argmax()
        assert np.abs(heat[5:]).max() < 0.01 * heat.max()


def test_files_have_the_pictures_own_size_and_safe_distinct_names(study, tmp_path):
    picture = Image.open(next((study[0] / "sick").iterdir())).convert("RGB").resize((330, 300))
    for name in ("a/x.png", "a/x.jpg", "a_X.png", "膝;1.png"):
        (tmp_path / "new" / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / "new" / name)
    table = foldwise.predict(study[1].folder, tmp_path / "new", out=tmp_path / "p.csv", explain=True).table
    files = dict(zip(table.id, table.heat_map, strict=True))
    assert files["膝;1.png"] == "p-heat-maps/膝_1.png"
    assert {it.lower() for it in files.values()} > {f"p-heat-maps/a_x{it}.png" for it in ("", "-2", "-3")}
    drawn = np.asarray(Image.open(tmp_path / files["a/x.png"]))
    assert drawn.shape == (300, 660, 3)
    np.testing.assert_array_equal(drawn[:, :330], picture)
