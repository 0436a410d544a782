import subprocess
import sys

import pytest
from workbench import write_patients

import foldwise
from foldwise.cli import main
from foldwise.options.verbs import COMMANDS


def test_help_loads_no_heavy_library():
    script = (
        "import sys, contextlib; from foldwise.cli import main; from foldwise.options.verbs import COMMANDS\n"
        "for verb in COMMANDS:\n"
        "    with contextlib.suppress(SystemExit): main([verb, '--help'])\n"
        "sys.exit(', '.join({'numpy', 'pandas', 'torch', 'rich'} & set(sys.modules)) or 0)"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (shown.returncode, shown.stderr) == (0, "")
    assert "--group-pattern" in shown.stdout


@pytest.mark.parametrize("verb", COMMANDS)
def test_every_verb_is_a_function_of_the_package(verb):
    assert getattr(foldwise, verb).__name__ == verb


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("run nowhere --out out", "nowhere"),
        ("run data --labels labels.csv --label diagnosis --out out", "diagnosis"),
        ("run data --labels labels.csv --subgroups sex --out out", "sex"),
        ("run data --classes sick --out out", "a model needs two"),
        ("run data --splitter best --out out", "balanced"),
        ("run data --epochs 3 --out out", "--model"),
        ("run data --sensitivity 95 --out out", "between 0 and 1"),
        ("run data --seed -1 --out out", "--seed"),
        ("run data --backbone no_such_net --out out", "no_such_net"),
        ("run data --out labels.csv", "is a file"),
        ("run data", "--out"),
        ("predict data data --out out", "no finished model"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_nothing(tmp_path, monkeypatch, capsys, words, said):
    monkeypatch.chdir(tmp_path)
    write_patients(tmp_path / "data", patients=4).to_csv("labels.csv", index=False)
    assert main(words.split()) == 2
    shown = capsys.readouterr()
    assert shown.out == ""
    assert shown.err.splitlines()[-1].startswith("foldwise: ")
    assert said in shown.err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_flags_reach_the_api_with_their_types(monkeypatch):
    calls = []
    monkeypatch.setattr(foldwise, "run", lambda *given, **flags: calls.append((given, flags)))
    assert main(["run", "ct", "--out", "o", "--window", "-1000,400", "--model", "lenet", "--no-pictures"]) == 0
    ((given, flags),) = calls
    assert given == ("ct",)
    assert flags | {"out": "o"} == {"out": "o", "window": "-1000,400", "model": "lenet", "pictures": False}
