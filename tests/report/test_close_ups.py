import io

import numpy as np
from PIL import Image
from workbench import save

from foldwise.data import plan_preprocessing, prepare, read_dataset
from foldwise.data.preprocessing import InputNeeds
from foldwise.data.thumbnails import preview
from foldwise.display.blocks import Card, Gallery, Page, Section
from foldwise.options.data import DataOptions
from foldwise.report.close_ups import CloseUps


def test_a_thumbnail_gives_way_to_the_picture_itself_while_the_file_is_there(tmp_path):
    for name in ("a/1.png", "b/2.png"):
        save(tmp_path / name, np.tile(np.arange(600) % 8 * 30, (400, 1)))
    dataset = read_dataset(tmp_path, DataOptions())
    plan = plan_preprocessing(dataset, InputNeeds(size=(32, 32)), ())[0]
    previews = [preview(it.load(), prepare(it.load(), plan), plan) for it in dataset.sources]
    cards = [Card([it.thumbnail], "", [name]) for it, name in zip(previews, dataset.ids, strict=True)]
    (tmp_path / "b/2.png").unlink()
    page = CloseUps(dataset, previews, plan).in_page(Page("", "", [Section("", [Gallery("", cards)])]))
    large, gone = page.sections[0].blocks[0].cards
    shown = np.asarray(Image.open(io.BytesIO(large.pictures[0])), dtype=float)
    assert np.abs(shown - np.tile(np.arange(600) % 8 * 30, (400, 1))).mean() < 5
    assert gone == cards[1]
