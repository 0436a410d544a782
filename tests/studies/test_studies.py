"""Each study at toy size."""

import subprocess
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from studies.classic import digits, write_cifar, write_idx

import foldwise
from foldwise.cli import main
from foldwise.models.neural.end_to_end import NetworkLearner
from foldwise.options.common import JobOptions
from foldwise.options.verbs import StudyOptions
from foldwise.stats.intervals import Estimate
from foldwise.stats.mixture import fit_mixture
from foldwise.studies.contract import StudyContext, reaches, sign_of
from foldwise.studies.datasets import Collection


@pytest.fixture(scope="module")
def classic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classic")
    write_idx(folder / "MNIST")
    write_idx(folder / "fashion_mnist", background=40)
    write_cifar(folder / "cifar-10-batches-bin")
    return folder


def accuracy(table):
    return (table["label"] == table["predicted"]).mean()


def figures(result):
    return {it.stem for it in (result.folder / "figures").iterdir()}


def test_lenet5_goes_on_after_an_interruption(classic, tmp_path, monkeypatch):
    fit, fitted = NetworkLearner.fit, []

    def stop_in_the_second_arm(self, block, part):
        fitted.append(self.resolved.options.preset)
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return fit(self, block, part)

    monkeypatch.setattr(NetworkLearner, "fit", stop_in_the_second_arm)
    words = ["reproduce", "lenet5", "--data", str(classic / "MNIST"), "--out", str(tmp_path)]
    assert [main(words), main(words)] == [130, 0]
    assert fitted == ["published", "published-distorted", "published-distorted"]

    result, plain = foldwise.open_result(tmp_path), foldwise.open_result(tmp_path / "runs" / "plain").predictions
    assert len(plain) == 100
    assert result.metrics["accuracy"].value == pytest.approx(accuracy(plain))
    assert accuracy(plain) > 0.7
    assert [it["published"] for it in result.summary["claims"]] == ["0.95 %", "0.80 %"]
    assert result.summary["reductions"] == ["MNIST: 300 samples in place of 70,000."]
    assert figures(result) == {"curves", "filters", "feature-maps"}
    assert "340,908" in result.report.read_text(encoding="utf-8")


def test_lenet_cifar_saves_a_model_that_names_a_picture(classic, tmp_path):
    result = foldwise.reproduce("lenet-cifar", data=classic, out=tmp_path / "study")
    answer = foldwise.predict(result.folder, result.folder / "runs" / "picture.png", out=tmp_path / "one.csv").table
    tested = foldwise.open_result(result.folder / "runs" / "lenet")
    first = tested.predictions.set_index("id").loc["array#200"]
    assert answer["p_truck"][0] == pytest.approx(first["p_truck"], abs=1e-4)
    assert list(tested.table("curves")["epoch"]) == [1, 2, 3, 4, 5]


def test_rare_samples_reports_the_auroc_that_scikit_learn_finds(classic, tmp_path):
    result = foldwise.reproduce("rare-samples", data=classic, out=tmp_path, epochs=8)
    run = foldwise.open_result(tmp_path / "runs" / "conv6")
    embeddings = foldwise.open_network(result.folder).embeddings(digits(300)[0])
    rows = run.folds.set_index("id").index.str[6:].astype(int).to_series(index=run.folds["id"])
    mixture = fit_mixture(embeddings[rows[(run.folds["fold"] == "train").to_numpy()]], seed=0, max_components=20)
    tested = run.predictions
    likelihood = mixture.log_likelihood(embeddings[rows[tested["id"]]])
    expected = roc_auc_score(tested["label"] != tested["predicted"], -likelihood)
    assert result.summary["claims"][0]["ours"].startswith(f"AUROC {expected:.3f}")
    assert figures(result) == {"most-likely", "least-likely", "class-map", "likelihood-of-mistakes"}


def test_dml_gmm_tests_every_splitter_on_the_same_samples(classic, tmp_path):
    result = foldwise.reproduce("dml-gmm", data=classic, sets="fashion-mnist", out=tmp_path, samples=150, epochs=1)
    tested = foldwise.open_result(tmp_path / "runs" / "fashion-mnist").predictions.groupby("splitter", sort=False)
    assert len({frozenset(it["id"]) for _, it in tested}) == 1
    assert len({tuple(it["id"]) for _, it in tested}) == 6
    reported = [it["metrics"]["accuracy"]["value"] for it in result.summary["arms"]]
    assert reported == pytest.approx([accuracy(it) for _, it in tested])
    assert {"LIDC: not run.", "Fashion-MNIST: conv6 in place of resnet50."} < set(result.summary["reductions"])


def test_dnn_vs_cnn_marks_the_splits_that_leak(real_data, tmp_path):
    result = foldwise.reproduce("dnn-vs-cnn", data=real_data, out=tmp_path, samples=60, epochs=1)
    assert [it["leaky"] for it in result.summary["arms"]] == [False] * 3 + [True] * 9
    folds = foldwise.open_result(tmp_path / "runs" / "ham10000-grouped").folds
    lesions = pd.read_csv(real_data / "ham10000" / "metadata.csv", index_col="image_id")["lesion_id"]
    assert list(folds["group"]) == list(lesions[folds["id"].str.removesuffix(".jpg")])
    assert folds["label"].value_counts().to_dict() == {"mel": 30, "nv": 30}
    sizes = foldwise.open_result(tmp_path / "runs" / "malaria-sizes").predictions.groupby("size")["id"].agg(frozenset)
    assert list(sizes.index) == ["27", "54"]
    assert sizes["27"] == sizes["54"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("alexnet", {}, "Choose from lenet5"),
        ("lenet5", {"data": "fashion_mnist"}, "not mnist, but fashion-mnist"),
        ("lenet5", {"data": "nowhere"}, "no such file"),
        ("lenet5", {"sets": "lidc"}, "does not use"),
        ("lenet5", {"epochs": 0}, "1 or more"),
        ("lenet5", {"draws": 30}, "makes no draws"),
        ("dml-gmm-draws", {"draws": 1}, "2 or more"),
        ("dnn-vs-cnn", {}, "cannot download ham10000 or malaria"),
        ("dml-gmm", {"data": ".", "sets": "lidc"}, "not lidc"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(name, options, message, classic, tmp_path, monkeypatch):
    monkeypatch.chdir(classic)
    with pytest.raises(foldwise.FoldwiseError, match=message):
        foldwise.reproduce(name, out=tmp_path / "study", **options)
    assert not (tmp_path / "study").exists()


def test_how_claims_are_judged():
    outcomes = [reaches("", 1 - 0.0095, Estimate(it, it - 0.002, it + 0.002)).outcome for it in (0.9905, 0.99, 0.988)]
    assert outcomes == ["held", "within noise", "did not hold"]
    assert [sign_of(Estimate(it, it - 2, it + 2)) for it in (3, 1, -3)] == outcomes


def test_without_torch_the_command_to_install_it_is_given(tmp_path):
    program = (
        "import sys; from foldwise import reproduce; assert 'torch' not in sys.modules; "
        "sys.modules['torch'] = None; reproduce('lenet5', out=sys.argv[1])"
    )
    ended = subprocess.run([sys.executable, "-c", program, tmp_path / "study"], capture_output=True, text=True)
    assert "FoldwiseError: foldwise reproduce" in ended.stderr
    assert "pip install" in ended.stderr


def test_a_damaged_run_inside_an_unfinished_study_is_done_again(tmp_path):
    pictures, labels = digits(60)
    samples = Collection("mnist", "", pd.DataFrame({"label": (labels % 2).astype(str)}), pictures)
    context = StudyContext({}, StudyOptions(), JobOptions(), tmp_path)
    folds = context.call(foldwise.split, "arm", samples, backbone="pixels").folder / "folds.csv"
    whole = folds.read_bytes()
    folds.write_bytes(whole[:200])
    context.call(foldwise.split, "arm", samples, backbone="pixels")
    assert folds.read_bytes() == whole
