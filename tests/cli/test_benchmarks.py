import ast
from pathlib import Path

SCRIPTS = sorted((Path(__file__).parents[2] / "benchmarks").glob("*.py"))


def test_the_commands_of_the_evidence_page_import_names_that_exist():
    imports = [
        (script.name, node.module, it.name)
        for script in SCRIPTS
        for node in ast.walk(ast.parse(script.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("foldwise")
        for it in node.names
    ]
    assert len(imports) > 100
    assert [it for it in imports if not hasattr(__import__(it[1], fromlist=[it[2]]), it[2])] == []
