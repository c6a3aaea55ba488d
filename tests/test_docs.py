"""The manual is true: its examples run, its links lead somewhere, and its references are whole.

CONTRIBUTING.md says what each kind of fence means.
"""

import inspect
import os
import re
import shlex
import subprocess
import sys
from annotationlib import Format
from decimal import Decimal
from operator import attrgetter
from pathlib import Path

import pytest

import command_reference
import prewhiten

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]
API = ROOT / "docs" / "api.md"

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?)")


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    """The examples that run, and the output that is quoted, as (language, text)."""
    return [block for block in FENCE.findall(read(page)) if block[0] in ("sh", "python", "text")]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def same_number(quoted, printed):
    quoted, printed = (Decimal(text.replace(",", "")) for text in (quoted, printed))
    exponent = quoted.as_tuple().exponent
    last_digit = Decimal(10) ** exponent if exponent else 0  # whole numbers are not rounded
    return abs(quoted - printed) <= max(last_digit, abs(quoted) / 100)


def same_line(quoted, printed):
    """Whether the words agree, and the numbers do as far as CPUs and libraries let them."""
    quoted, printed = (NUMBER.split(" ".join(line.split())) for line in (quoted, printed))
    return quoted[::2] == printed[::2] and all(
        map(same_number, quoted[1::2], printed[1::2], strict=True)
    )


def first_line_missing(quoted, printed):
    remaining = iter(printed.splitlines())
    for line in quoted.splitlines():
        if line.strip() not in ("", "...") and not any(same_line(line, one) for one in remaining):
            return line
    return None


@pytest.mark.parametrize(
    ("quoted", "missing"),
    [
        ("AUC  0.81 of 20\n...\nlast", None),
        ("AUC 0.83 of 20", "AUC 0.83 of 20"),
        ("AUC 0.80 of 21", "AUC 0.80 of 21"),
        ("d' 0.80 of 20", "d' 0.80 of 20"),
        ("last\nmiddle", "middle"),
    ],
)
def test_quoted_output_may_differ_only_by_rounding(quoted, missing):
    assert first_line_missing(quoted, "AUC 0.80 of 20\nmiddle\nlast") == missing


@each([page for page in PAGES if blocks(page)])
def test_examples_run_and_print_what_is_quoted(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names, printed = {}, ""
    for language, text in blocks(page):
        if language == "text":
            assert first_line_missing(text, printed) is None, printed
            continue
        if language == "sh":
            subprocess.run(["sh", "-e", "-c", text], check=True)
        else:
            exec(compile(text, f"<an example in {page.name}>", "exec"), names)
        printed = capfd.readouterr().out


def command_lines(page):
    """The words after `prewhiten` in each command of a fenced or indented block."""
    text = read(page).replace("\\\n", " ")
    code = [body for language, body in FENCE.findall(text) if language in ("sh", "bash", "")]
    code += re.findall(r"^    .*", FENCE.sub("", text), re.MULTILINE)
    lines = re.findall(r"(?:^|[ /])prewhiten ([a-z].*)", "\n".join(code), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@each([page for page in PAGES if command_lines(page)])
def test_commands_in_blocks_have_only_real_options(page):
    commands = command_reference.commands()
    for words in command_lines(page):
        context = commands.get(words[0]) or commands[" ".join(words[:2])]
        parameters = context.command.get_params(context)
        options = {name for one in parameters for name in one.opts + one.secondary_opts}
        assert {word for word in words if re.match(r"--?[a-z]", word)} <= options, words


def test_commands_page_matches_the_program():
    remedy = "Run: .venv/bin/python tests/command_reference.py"
    assert read(command_reference.PAGE) == command_reference.reference(), remedy


def test_api_page_has_every_public_name():
    public = {*prewhiten.__all__, *(f"simulate.{name}" for name in prewhiten.simulate.__all__)}
    assert public <= set(re.findall(r"`([\w.]+)[`(]", read(API)))


def parameters_of(function):
    # Annotations may name types that only the type checker imports.
    return inspect.signature(function, annotation_format=Format.STRING).parameters


def test_api_page_gives_the_real_parameters():
    calls = re.findall(r"^\| `([\w.]+)(\(.*?\))`", read(API), re.MULTILINE)
    assert calls
    for name, listed in calls:
        parameters = parameters_of(attrgetter(name)(prewhiten)).values()
        bare = [inspect.Parameter(one.name, one.kind) for one in parameters]
        assert listed == str(inspect.Signature(bare)), name


def test_api_page_gives_real_attributes():
    rows = re.findall(r"^\| `([A-Z]\w+)` \| (`.*?) \|", read(API), re.MULTILINE)
    assert rows
    for name, listed in rows:
        kind = getattr(prewhiten, name)
        real = {*dir(kind), *parameters_of(kind)}
        assert set(re.findall(r"`(\w+)`", listed)) <= real, name


def links(page):
    """Each link within the project, as (file, anchor)."""
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", read(page)))
    targets = [one.partition("#") for one in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose)]
    return [
        ((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets
    ]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each([page for page in PAGES if links(page)])
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target.name


def test_readme_lists_every_page():
    assert set(MANUAL) <= {target for target, _ in links(ROOT / "README.md")}
