import re
from pathlib import Path


def test_the_examples_run():
    page = (Path(__file__).parents[2] / "docs/splitters.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
    assert names["scores"].mean() > 0.85
    assert [len(names[part].dataset) for part in ("train", "val", "test")] == [160, 20, 20]
    assert set(names["folds"]) == set(range(5))
