"""The manual's page of commands, from the same settings as --help."""

from dataclasses import fields
from typing import Any

from foldwise.cli.parsing import flag_helps, flag_name, heading
from foldwise.cli.verbs import VERBS


def reference() -> str:
    lines = ["# Commands", "", "`foldwise VERB --help` gives the same. A list is written with commas: `a,b`."]
    users: dict[type[Any], list[str]] = {}
    for name, verb in VERBS.items():
        for settings in verb.settings:
            users.setdefault(settings, []).append(f"`{name}`")
    lines += ["", "| command | what it does | arguments |", "|---|---|---|"]
    for name, verb in VERBS.items():
        usage = " ".join(["foldwise", name, *map(str.upper, verb.arguments)])
        arguments = " ".join(f"`{argument.upper()}`: {meaning}" for argument, meaning in verb.arguments.items())
        lines.append(f"| `{usage}` | {verb.summary} | {arguments} |")
    for settings, verbs in users.items():
        helps = flag_helps(settings)
        lines += ["", f"## {heading(settings)}", "", f"For {', '.join(verbs)}.", "", "| flag | meaning |", "|---|---|"]
        for field in fields(settings):
            names = [field.name, *([f"no_{field.name}"] if field.default is True or field.type == bool | None else [])]
            lines.append(f"| {', '.join(f'`{flag_name(it)}`' for it in names)} | {helps[field.name]} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference())
