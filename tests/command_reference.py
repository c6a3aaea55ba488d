"""Writes docs/commands.md from the click program: python tests/command_reference.py"""

import re
from pathlib import Path

import click

from prewhiten.cli import main

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"

INTRODUCTION = """\
# Commands

<!-- Written from the program's own help by: python tests/command_reference.py -->

`prewhiten COMMAND --help` prints the same text, and `prewhiten --version` the version.
Every command takes `--json`, to print [one JSON object](usage.md#output-and-errors).
"""

GUIDES = {
    "fit": "usage.md",
    "score": "usage.md#fit-and-score",
    "evaluate": "usage.md#evaluate",
    "roc": "statistics.md#score-tables",
    "scan": "scanning.md",
    "anomalies": "anomalies.md",
    "fuse": "fusion.md",
    "demo": "results.md",
    "info": "usage.md#threads-and-kernels",
    "simulate ao": "simulator.md",
    "simulate adi": "scan-example.md",
    "simulate ct": "ct.md",
    "simulate field": "fields.md",
    "simulate scene": "fusion.md",
}


def commands(context=None):
    """The context of each command that does work, by the words that name it."""
    context = context or click.Context(main, info_name="prewhiten", **main.context_settings)
    if not isinstance(context.command, click.Group):
        return {context.command_path.removeprefix("prewhiten "): context}
    found = {}
    for name in context.command.list_commands(context):
        found |= commands(click.Context(context.command.get_command(context, name), context, name))
    return found


def _option_rows(context):
    for parameter in context.command.params:
        if isinstance(parameter, click.Option) and not {"--json", "--help"} & {*parameter.opts}:
            usage, meaning = parameter.get_help_record(context)
            meaning = re.sub(r"(?<![\w-])--[a-z-]+", r"`\g<0>`", " ".join(meaning.split()))
            cells = (cell.replace("|", r"\|") for cell in (f"`{usage}`", meaning))
            yield parameter.opts[-1], f"| {' | '.join(cells)} |"


def _section(name, context, shared_with_fit):
    arguments = context.command.collect_usage_pieces(context)[1:]
    usage = " ".join(["prewhiten", name, *arguments])
    rows = dict(_option_rows(context))
    shared = [f"`{option}`" for option, row in rows.items() if row in shared_with_fit]
    own = [row for row in rows.values() if row not in shared_with_fit]
    parts = [f"## {name}", f"`{usage}` ([guide]({GUIDES[name]}))"]
    parts += [" ".join(text.split()) for text in re.split(r"\n\s*\n", context.command.help)]
    if own:
        parts.append("\n".join(["| Option | Meaning |", "|---|---|", *own]))
    if shared:
        parts.append(f"As for [`fit`](#fit): {', '.join(shared)}.")
    return "\n\n".join(parts) + "\n"


def reference():
    contexts = commands()
    names = sorted(contexts, key=list(GUIDES).index)
    fit_rows = {row for _, row in _option_rows(contexts["fit"])}
    index = ", ".join(f"[{name}](#{name.replace(' ', '-')})" for name in names) + "\n"
    sections = [_section(name, contexts[name], () if name == "fit" else fit_rows) for name in names]
    return "\n".join([INTRODUCTION, index, *sections])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
