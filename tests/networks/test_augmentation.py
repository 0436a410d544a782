import pytest
import torch

from foldwise.networks.training.augmentation import AUGMENTATIONS, augment


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("size", [(12, 20), (6, 8, 10)])
@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_each_sample_is_changed_in_its_own_way_and_its_channels_alike(name, size):
    batch = torch.rand(1, 1, *size).expand(16, 3, *size)
    changed = augment(batch, (name,))
    assert changed.shape == batch.shape
    assert len(changed.unique(dim=0)) > 1
    torch.testing.assert_close(changed[:, 0], changed[:, 2])


def test_flip_is_left_to_right_and_mirror_is_along_every_axis():
    volume = torch.arange(8.0).view(1, 1, 2, 2, 2).expand(200, -1, -1, -1, -1)
    assert augment(volume, ("flip",))[:, 0, 0, 0, 0].unique().tolist() == [0, 1]
    assert augment(volume, ("mirror",))[:, 0, 0, 0, 0].unique().tolist() == list(range(8))


def test_a_disc_in_an_oblong_picture_stays_a_disc_as_it_turns():
    rows, columns = torch.meshgrid(torch.arange(32) - 15.5, torch.arange(64) - 31.5, indexing="ij")
    disc = torch.exp(-(rows**2 + columns**2) / 50).expand(8, 1, -1, -1)
    torch.testing.assert_close(augment(disc, ("turn",)), disc, atol=0.02, rtol=0)


def test_warps_bring_in_no_false_border():
    flat = torch.full((8, 1, 10, 14), 3.0)
    torch.testing.assert_close(augment(flat, ("turn", "shift", "distort")), flat)
