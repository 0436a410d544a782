from pathlib import Path

from foldwise.errors import FoldwiseError
from foldwise.jobs.files import checksum, write_json
from foldwise.jobs.formats import FORMAT
from foldwise.jobs.job import SUMMARY, open_job
from foldwise.jobs.result import Result, open_result
from foldwise.manuscript.document import Manuscript
from foldwise.manuscript.earlier import earlier_study
from foldwise.manuscript.figures import examples_chart
from foldwise.manuscript.folder import DOCUMENT, write_manuscript
from foldwise.manuscript.sentences import default_names
from foldwise.manuscript.study import FILE, Study, read_study
from foldwise.models.folder import find_model
from foldwise.names import flag, quoted
from foldwise.options.request import verb
from foldwise.options.verbs import Paper
from foldwise.words import listed, tr


@verb(Paper)
def paper(request: Paper) -> Result:
    """Write one manuscript from a finished run and the folders of `evaluate` that tested its model.

    The keywords are the flags of `foldwise paper`.
    """
    folders = [Path(it).expanduser() for it in (request.run, *request.external)]
    _check_folders(folders, request.path)
    studies = [_first(folders[0]), *(_external(it) for it in folders[1:])]
    for folder, it in zip(folders, studies, strict=True):
        if it.model != studies[0].model:
            raise FoldwiseError(
                f"--external: {folder} tested another model than that of {folders[0]}. Give the run of that model, or "
                f"test this one with `foldwise evaluate {folders[0]} DATA`."
            )
    _require_one_positive(folders)
    named = dict(zip(_names(request, studies), studies, strict=True))
    examples = examples_chart(*_with_examples(named, folders)) if request.examples else None
    with open_job(request) as job:
        sources = [(checksum(it / FILE), checksum(it / SUMMARY)) for it in folders]
        if finished := job.begin("paper", request.to_json(), sources):
            return finished
        commands = {name: it.reproduction for name, it in named.items()}
        exhibits = write_manuscript(Manuscript(named, examples), commands, job.staging)
        lines = [
            tr("{name}: {level}", name=name, level=it.resolve().name) for name, it in zip(named, folders, strict=True)
        ]
        lines.append(
            tr("The main text has {exhibits}.", exhibits=listed(it.label for it in exhibits if it.number.isdecimal()))
        )
        if not (folders[0] / FILE).is_file():
            lines.append(
                tr(
                    "An earlier foldwise made this run, so the paper has its scores, but not its methods, "
                    "characteristics or curves. For those, repeat the run and its tests with this version."
                )
            )
        write_json(job.staging / SUMMARY, {"format": FORMAT, "verb": "paper", "verdict": lines, "report": DOCUMENT})
        return job.publish()


def _check_folders(folders: list[Path], out: Path) -> None:
    real = [it.resolve() for it in folders]
    if twice := next((it for at, it in enumerate(folders) if real[at] in real[:at]), None):
        raise FoldwiseError(f"--external: {twice} is given twice. Give each folder once.")
    if out.resolve() in (*real, *(it / name for it in real for name in ("paper", "model"))):
        raise FoldwiseError(f"{out}: this belongs to a result that the paper is written from. Choose another --out.")


def _require_one_positive(folders: list[Path]) -> None:
    """One cohort's sensitivity would be another's specificity."""
    first, *others = (open_result(it).summary.get("positive") for it in folders)
    for folder, it in zip(folders[1:], others, strict=True):
        if it != first:
            how = f"with {flag('positive', first)}" if first else "without --positive"
            raise FoldwiseError(
                f"--external: the positive class is {quoted(it) if it else 'not set'} in {folder}, and "
                f"{quoted(first) if first else 'not set'} in {folders[0]}, so their sensitivities cannot be compared. "
                f"Repeat that `foldwise evaluate` {how}."
            )


def _first(folder: Path) -> Study:
    result = open_result(folder)
    if result.summary.get("verb") not in ("run", "evaluate"):
        raise FoldwiseError(f"{folder}: this holds no tested model. Give a folder of run, adapt or evaluate.")
    if result.summary["format"] < FORMAT and result.summary["verb"] == "run":
        return earlier_study(result, find_model(folder))
    return _recorded(result)


def _external(folder: Path) -> Study:
    result = open_result(folder)
    if result.summary.get("verb") != "evaluate":
        raise FoldwiseError(f"--external: {folder} is no result of `foldwise evaluate`. Give that verb's --out folder.")
    return _recorded(result)


def _recorded(result: Result) -> Study:
    if result.summary["format"] < FORMAT:
        raise FoldwiseError(
            f"{result.folder}: an earlier foldwise made this test, and did not record which model it tested. Repeat "
            "its `foldwise evaluate` with this version and a new --out."
        )
    if not (result.folder / FILE).is_file():
        raise FoldwiseError(f"{result.folder}: {FILE} is missing. Repeat that job's command to write it again.")
    return read_study(result.folder)


def _names(request: Paper, studies: list[Study]) -> list[str]:
    names, usual = list(request.names), default_names(studies)
    if len(names) == len(studies) - 1:
        names.insert(0, usual[0])
    if request.names and (len(names) != len(studies) or len(set(names)) < len(names)):
        raise FoldwiseError(
            f"--names has {len(request.names)} for {len(studies)} cohorts, or one twice. Give another name for each "
            "folder of --external, in their order, and if you like one for the run before them."
        )
    return names or usual


def _with_examples(studies: dict[str, Study], folders: list[Path]) -> tuple[Study, Path, str]:
    """Outside data is preferred, since there the model that answered is the one that is explained."""
    each = [(it, folder, name) for (name, it), folder in zip(studies.items(), folders, strict=True) if it.examples]
    if not each:
        raise FoldwiseError(
            "--examples: these results keep no pictures, as after --no-pictures or from an earlier foldwise. Leave it "
            "out, or repeat one of them with pictures."
        )
    return next((it for it in each if it[0].is_external), each[0])
