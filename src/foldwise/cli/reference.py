"""The manual's page of commands, from the same definitions as --help."""

from collections import defaultdict

from foldwise.cli.parser import Flag, flags_of
from foldwise.options.verbs import COMMANDS


def reference() -> str:
    lines = ["# Commands", "", "`foldwise VERB --help` gives the same. A list is written with commas: `a,b`."]
    lines += ["", "| command | what it does | arguments |", "|---|---|---|"]
    meanings: dict[str, dict[str, tuple[Flag, list[str]]]] = defaultdict(dict)
    for name, request in COMMANDS.items():
        flags = flags_of(request)
        arguments = [it for it in flags if not it.field.kw_only]
        usage = " ".join(["foldwise", name, *(it.name for it in arguments)])
        lines.append(f"| `{usage}` | {request.__doc__} | {' '.join(f'`{it.name}`: {it.help}' for it in arguments)} |")
        for flag in flags[len(arguments) :]:
            meanings[flag.name].setdefault(flag.meaning, (flag, []))[1].append(name)

    rows = defaultdict(list)
    for name, uses in meanings.items():
        (first, _), *others = uses.values()
        negation = f", `--no-{name[2:]}`" * (first.field.default is True or first.field.type == bool | None)
        meaning = first.help + "".join(f" For {_listed(verbs)}: {it.help}" for it, verbs in others)
        verbs = [it for it in COMMANDS if any(it in verbs for _, verbs in uses.values())]
        rows[first.heading].append(f"| `{name}`{negation} | {meaning} | {', '.join(verbs)} |")
    for heading, own in rows.items():
        lines += ["", f"## {heading}", "", "| flag | meaning | commands |", "|---|---|---|", *own]
    return "\n".join(lines)


def _listed(verbs: list[str]) -> str:
    return " and ".join(f"`{it}`" for it in verbs)


if __name__ == "__main__":
    print(reference())
