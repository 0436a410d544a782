import pytest

from foldwise.errors import FoldwiseError
from foldwise.models.neural.end_to_end import input_needs
from foldwise.networks.training.presets import resolve
from foldwise.options.training import TrainingOptions


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("cancer-dnn", (500, 4, "sgd", 0.001, "binary", ())),
        ("cancer-cnn", (500, 32, "sgd", 0.001, "binary", ("flip",))),
        ("lenet", (5, 36, "adam", 0.001, "cross-entropy", ())),
    ],
)
def test_presets_are_the_published_recipes_whatever_the_amount_of_data(name, published):
    it = resolve(name, TrainingOptions(preset="published")).recipe_for(50)
    assert (it.epochs, it.batch_size, it.optimiser, it.learning_rate, it.loss, it.augment) == published
    assert (it.momentum, it.weight_decay, it.schedule, it.stop_on) == (0.9, 0, "constant", "last")


def test_flags_override_the_file_which_overrides_the_preset(tmp_path):
    text = 'preset = "published"\nepochs = 7\nbatch-size = 5\nlearning_rate = 1\naugment = ["crop"]\n'
    (tmp_path / "recipe.toml").write_text(text, encoding="utf-8-sig")
    it = resolve("cancer-cnn", TrainingOptions(recipe=tmp_path / "recipe.toml", epochs=9, momentum=0)).recipe
    assert (it.epochs, it.momentum, it.batch_size, it.learning_rate) == (9, 0, 5, 1)
    assert (it.augment, it.optimiser) == (("crop",), "sgd")


def test_augmentation_can_be_turned_off(tmp_path):
    (tmp_path / "recipe.toml").write_text("augment = []")
    assert resolve("lenet5", TrainingOptions()).recipe.augment
    assert resolve("lenet5", TrainingOptions(augment=("none",))).recipe.augment == ()
    assert resolve("lenet5", TrainingOptions(recipe=tmp_path / "recipe.toml")).recipe.augment == ()


def test_little_data_gets_more_epochs_unless_they_are_given():
    default = resolve("lenet5", TrainingOptions())
    assert default.recipe_for(200).epochs > default.recipe_for(60_000).epochs
    assert resolve("lenet5", TrainingOptions(epochs=2)).recipe_for(200).epochs == 2


def test_large_samples_get_smaller_batches_unless_they_are_given():
    whole_scan = 24 * 224 * 224
    assert resolve("conv6", TrainingOptions()).recipe_for(200, whole_scan).batch_size == 2
    assert resolve("conv6", TrainingOptions(batch_size=8)).recipe_for(200, whole_scan).batch_size == 8


def test_timm_models_start_pretrained_and_transformers_learn_more_gently():
    convolutions, attention = (resolve(it, TrainingOptions()) for it in ("test_resnet", "test_vit"))
    assert convolutions.pretrained and attention.pretrained
    assert attention.recipe.learning_rate < convolutions.recipe.learning_rate
    assert not resolve("test_resnet", TrainingOptions(pretrained=False)).pretrained


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("lenet-5", {}, "Did you mean lenet5"),
        ("resnet18.nothing", {}, "resnet18.a1_in1k"),
        ("resnet18-3d", {}, "takes volumes"),
        ("lenet", {"preset": "fast"}, "Choose published"),
        ("lenet", {"epochs": 0}, "--epochs is 0"),
        ("lenet", {"learning_rate": float("nan")}, "--learning-rate is nan"),
        ("lenet", {"optimiser": "lion"}, "sgd, adam, adamw"),
        ("lenet", {"augment": ("flop",)}, "flip"),
        ("lenet", {"validation_share": 10}, "0 to 0.5"),
        ("lenet", {"pretrained": True}, "no pretrained weights"),
        ("lenet", {"train_prototypes": True}, "Only lenet5"),
        ("lenet", {"loss": "lenet"}, "only lenet5"),
        ("lenet", {"recipe": "absent.toml"}, "absent.toml"),
        ("resnet18", {"weights": "model.pth"}, "safetensors"),
    ],
)
def test_mistakes_are_refused_before_any_work(name, options, message):
    with pytest.raises(FoldwiseError, match=message):
        input_needs(name, TrainingOptions(**options), "image")


@pytest.mark.parametrize(
    ("text", "message"),
    [("epoch = 3", 'Did you mean "epochs"'), ('epochs = "3"', "whole number"), ("epochs: 3", "line 1")],
)
def test_a_faulty_recipe_file_is_a_message(text, message, tmp_path):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(FoldwiseError, match=message):
        resolve("lenet", TrainingOptions(recipe=tmp_path / "recipe.toml"))
