"""Every wording in the source that can be translated. Run this file to list those that lack Chinese."""

import ast
import json
import re
from pathlib import Path

import foldwise
from foldwise.words import catalogue

SOURCE = Path(foldwise.__file__).parent
WORDINGS_AT = {"tr": slice(1), "later": slice(1), "tr_n": slice(1, 3)}
IN_A_TEMPLATE = re.compile(r"""\btr\(("(?:[^"\\]|\\.)*"|'[^']*')""")


def wordings():
    """Each wording, with the first file that has it."""
    found = {}
    for path in sorted([*SOURCE.rglob("*.py"), *SOURCE.glob("display/templates/*.html")]):
        text = path.read_text(encoding="utf-8")
        own = _in_code(ast.parse(text)) if path.suffix == ".py" else map(ast.literal_eval, IN_A_TEMPLATE.findall(text))
        found = dict.fromkeys(own, path.relative_to(SOURCE).as_posix()) | found
    return found


def _in_code(node, scope=None):
    """Errors and f-strings stay English, and so do the counts in them."""
    scope = node if scope is None or isinstance(node, ast.FunctionDef) else scope
    name = getattr(node.func, "id", None) if isinstance(node, ast.Call) else None
    if name in WORDINGS_AT:
        yield from (it for argument in node.args[WORDINGS_AT[name]] for it in _literals(argument, scope))
    if name == "counted":
        yield from (f"{{number:,}} {noun}" for noun in _literals(node.args[1], scope))
    if not isinstance(node, ast.Raise | ast.JoinedStr):
        yield from (it for child in ast.iter_child_nodes(node) for it in _in_code(child, scope))


def _literals(node, scope):
    """The texts that an expression may be, following names within their function."""
    if isinstance(node, ast.IfExp):
        return _literals(node.body, scope) + _literals(node.orelse, scope)
    if isinstance(node, ast.Name) and scope:
        given = (it for it in ast.walk(scope) if isinstance(it, ast.Assign) and ast.unparse(it.targets[0]) == node.id)
        return [text for it in given for text in _literals(it.value, None)]
    return [node.value] if isinstance(node, ast.Constant) and node.value else []


def missing(language):
    return {wording: path for wording, path in wordings().items() if wording not in catalogue(language)}


if __name__ == "__main__":
    for wording, path in sorted(missing("zh").items(), key=lambda it: it[1]):
        print(f'{json.dumps(wording, ensure_ascii=False)} = ""  # {path}')
