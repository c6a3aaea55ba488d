"""Text tables: scores and group labels as spreadsheets save them, and CSV that is safe to open."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, compress, dropwhile
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.errors import InputError

__all__ = ["ScoreTable", "read_labels", "read_numbers", "read_scores", "save_table", "write_table"]

_DELIMITERS = ",;\t"
_MOST_BYTES = 256 << 20
_MOST_CELLS = 10_000_000
_MOST_COLUMNS = 1000
# pandas writes its index under an empty header, which it reads back as "Unnamed: 0".
_NOT_SCORES = re.compile(
    r"truth|group|object|case|trial|file|id|name|(comment|note|remark)s?|unnamed: \d+"
)
_TRUTH = re.compile(r"(?P<present>1([.,]0*)?|true)|0([.,]0*)?|false", re.IGNORECASE)
# By decimal mark. Thousands may be separated only where a decimal mark follows to prove it.
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(\d+([{mark}]\d*)?|[{mark}]\d+|[1-9]\d?\d?([{other}]\d{{3}})+[{mark}]\d+)"
        r"([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d?\d?[.,]\d{3}")
_SPACED_THOUSANDS = re.compile(r"[+-]?[1-9]\d?\d?([\s'\u2019]\d{3})+([.,]\d+)?")
# Where a formula could start. Spreadsheets in some countries also split cells at ; or a tab.
_FORMULA = re.compile(r"^(?=[\t\r]|\s*[=+@-])|(?<=[;\t])(?=[ \"]*[=+@-])")
# As a row number, a comma and a whole angle would be written: bare, with no leading zero.
_MAYBE_TWO = re.compile(r"\s*(?!-0,)[+-]?\d+,(0|[1-9]\d*)[,\s]*")
_HEADING = re.compile(r"(?!nan|inf)[^\W\d]", re.IGNORECASE)  # starts with a letter


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Each score column as header: (absent, present), and the labels that `roc` takes."""

    scores: dict[str, tuple[Floats, Floats]]
    groups: tuple[list[str], list[str]] | None
    objects: list[str] | None


class _Cell(NamedTuple):
    path: Path
    line: int
    header: str
    text: str

    def error(self, problem: str) -> InputError:
        column = f", column {self.header!r}" if self.header else ""
        value = f"{self.text!r:.60}" if self.text else "an empty cell"
        return InputError(f"{self.path}, line {self.line}{column}: {value} {problem}")


class _Column(NamedTuple):
    path: Path
    header: str
    lines: Sequence[int]
    texts: Sequence[str]

    def cells(self) -> Iterator[_Cell]:
        for line, text in zip(self.lines, self.texts, strict=True):
            yield _Cell(self.path, line, self.header, text)


def read_scores(path: str | PathLike[str]) -> ScoreTable:
    """Read a table with a column `truth`, optionally `group` and `object`, and score columns."""
    path = Path(path)
    text = _read_text(path)
    header = _find_header(text, "truth")
    if header is None:
        raise InputError(
            f"{path} has no column named 'truth'; give it a header such as 'truth,score', "
            "with commas, semicolons or tabs between the columns."
        )
    columns = _columns(path, text, *header)
    present = _are_present(columns["truth"])
    absent = ~present
    if present.all() or absent.all():
        raise InputError(
            f"{path} has no row with truth {int(absent.all())}; "
            "give both absent (0) and present (1) cases."
        )
    scored = [column for name, column in columns.items() if not _NOT_SCORES.fullmatch(name)]
    if not scored:
        raise InputError(
            f"{path} has no score column, only {', '.join(columns)}; add one for each observer."
        )
    mark = _decimal_mark(chain(*(column.cells() for column in scored)), header.delimiter)
    scores = {}
    for column in scored:
        values = _numbers(column, mark)
        scores[column.header] = values[absent], values[present]
    groups = objects = None
    if "group" in columns:
        labels = _labels(columns["group"].cells())
        groups = list(compress(labels, absent)), list(compress(labels, present))
    if "object" in columns:
        objects = _labels(compress(columns["object"].cells(), present))
    return ScoreTable(scores, groups, objects)


def read_labels(path: str | PathLike[str]) -> list[str]:
    """Read group labels: one on each line, or the `group` column of a table."""
    path = Path(path)
    text = _read_text(path)
    if header := _find_header(text, "group"):
        return _labels(_columns(path, text, *header)["group"].cells())
    delimiter = max(_DELIMITERS, key=text.count)
    cells = []
    for line, row in _rows(path, text, delimiter):
        label, *others = filter(None, row)
        if others:
            raise _Cell(path, line, "", delimiter.join(row)).error(
                "is more than one label; write one on each line, or head their column 'group'."
            )
        cells.append(_Cell(path, line, "", label))
    return _labels(cells)


def read_numbers(path: Path) -> Floats:
    """Read a list of numbers: one on each line, or all on one. Lines of words may come first."""
    written = _read_text(path).split("\n")
    lines = [(n, line.strip(' \t,;"')) for n, line in enumerate(written, start=1)]
    lines = [(n, line) for n, line in lines if line and not line.startswith("#")]
    lines = [*dropwhile(lambda pair: _HEADING.match(pair[1]), lines)]
    # In a single row, commas part the numbers unless something else does.
    is_listed = len(lines) == 1 and not re.search(r";|[^,\s]\s", lines[0][1])
    rows = [(n, re.split(r"\s*,\s*" if is_listed else r"\s*;\s*|\s+", line)) for n, line in lines]
    cells = [_Cell(path, n, "", text.strip('"[],')) for n, row in rows for text in row]
    if len(cells) > len(rows) > 1:
        line, row = next(pair for pair in rows if len(pair[1]) > 1)
        raise _Cell(path, line, "", " ".join(row)).error(
            "is more than one value; keep one column, with a number on each line."
        )
    mark = "," if any("," in cell.text for cell in cells) else "."
    if cells and all(
        _MAYBE_TWO.fullmatch(written[cell.line - 1]) and "," in cell.text for cell in cells
    ):
        raise cells[0].error(
            "may be two whole numbers, or one with a decimal comma; keep one column, with decimal "
            "points."
        )
    for cell in cells:
        if not _NUMBER[mark].fullmatch(_plain(cell)) or (mark == "," and "." in cell.text):
            raise cell.error("is not a number; keep one column, with a number on each line.")
    return np.array([_number(cell, mark) for cell in cells])


def write_table(stream: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV in which floats read back exactly and no text can run as a formula."""
    stream.writelines(",".join(map(_written, row)) + "\n" for row in chain([header], rows))


def save_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        write_table(stream, header, rows)


def _written(value: object) -> str:
    if isinstance(value, (float, np.floating)):
        return repr(float(value))
    return "" if value is None else _harmless(str(value))


@lru_cache  # a long table repeats a few names
def _harmless(text: str) -> str:
    text = text if _NUMBER["."].fullmatch(text) else _FORMULA.sub("'", text)
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\r\n]', text) else text


def _read_text(path: Path) -> str:
    remedy = "save the table as 'CSV UTF-8'."
    try:
        content = bytearray()
        with path.open("rb") as stream:  # it may be a pipe, whose size is not known
            while len(content) <= _MOST_BYTES and (piece := stream.read(1 << 20)):
                content += piece
        if len(content) > _MOST_BYTES:
            raise _too_large(path, f"{_MOST_BYTES >> 20} MiB")
        # JSON's rule suits any text: UTF-8, unless it starts as UTF-16 or UTF-32 does.
        text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}; give a text file.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; {remedy}") from error
    if "\0" in text:
        raise InputError(f"{path} is binary, not UTF-8 text; {remedy}")
    if not re.search(rf'[^\s"{_DELIMITERS}]', text):
        raise InputError(f"{path} is empty; give a file with a line for each case.")
    if sum(map(text.count, "\n \t;,")) > 2 * _MOST_CELLS:  # a space or decimal comma is in many
        raise _too_large(path, f"{_MOST_CELLS:,} cells")
    return text


def _too_large(path: Path, limit: str) -> InputError:
    return InputError(
        f"{path} is too large for a table: the limit is {limit}. Keep only the columns that are "
        "needed, or give the values as arrays in Python."
    )


def _rows(
    path: Path, text: str, delimiter: str, first_line: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the trimmed cells of each row that is not blank."""
    lines = io.StringIO(text).readlines()[first_line - 1 :]
    # Strict, because an unclosed quote would otherwise swallow the rows that follow it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for row in reader:
            if any(cells := [*map(str.strip, row)]):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: this is not valid CSV ({error}); check its quotation marks."
        ) from error


class _Header(NamedTuple):
    line: int
    delimiter: str


def _find_header(text: str, name: str) -> _Header | None:
    """Find the first line that has a cell `name` under some delimiter. Titles lie above it."""
    for line, content in enumerate(io.StringIO(text), start=1):
        if name not in content.casefold():
            continue
        for delimiter in sorted(_DELIMITERS, key=content.count, reverse=True):
            with suppress(csv.Error):  # too long to be a header
                (row,) = csv.reader([content], delimiter=delimiter, skipinitialspace=True)
                if name in (cell.strip().casefold() for cell in row):
                    return _Header(line, delimiter)
    return None


def _columns(path: Path, text: str, header_line: int, delimiter: str) -> dict[str, _Column]:
    """The cells under each header that is not empty, keyed by that header in lower case."""
    rest = _rows(path, text, delimiter, header_line)
    _, headers = next(rest)
    last_named = max(index for index, header in enumerate(headers) if header)
    if last_named >= _MOST_COLUMNS:
        raise _too_large(path, f"{_MOST_COLUMNS:,} columns")
    if (text.count("\n") - header_line) * (last_named + 1) > _MOST_CELLS:
        raise _too_large(path, f"{_MOST_CELLS:,} cells")
    # In one list: a list for each row would keep the garbage collector busy.
    lines, texts, width = [], [], last_named + 1
    for line, row in rest:
        if len(row) != width:
            # Digits after the last named column may be the second half of a number such as 1,5.
            split = delimiter == "," and any(map(str.isdigit, row[width:]))
            if split or any(row[len(headers) :]):
                raise _Cell(path, line, "", delimiter.join(row)).error(
                    "has more values than there are headers; name every column, and "
                    "put semicolons between columns if numbers have decimal commas."
                )
            row = row[:width] + [""] * (width - len(row))
        lines.append(line)
        texts += row
    if not lines:
        raise InputError(f"{path} has nothing below its header; add a row for each case.")
    columns = {}
    for index, header in enumerate(headers):
        if header.casefold() in columns:
            raise _Cell(path, header_line, "", header).error("heads two columns; rename one.")
        if header:
            columns[header.casefold()] = _Column(path, header, lines, texts[index::width])
    return columns


def _are_present(column: _Column) -> NDArray[np.bool_]:
    matches = {text: _TRUTH.fullmatch(text) for text in set(column.texts)}
    if not all(matches.values()):
        raise next(cell for cell in column.cells() if not matches[cell.text]).error(
            "is not a class; write 0 for absent or 1 for present, or delete the row."
        )
    present = {text for text, match in matches.items() if match and match["present"]}
    return np.array([text in present for text in column.texts])


def _labels(cells: Iterable[_Cell]) -> list[str]:
    """Check that no label is missing, and that none seems to be spelled in two ways."""
    labels = []
    spellings: dict[str, _Cell] = {}
    for cell in cells:
        if not cell.text:
            raise cell.error("is not a label; give every case one.")
        first = spellings.setdefault(" ".join(cell.text.casefold().split()), cell)
        if first.text != cell.text:
            raise cell.error(
                f"differs only in case or spacing from {first.text!r} on line {first.line}; "
                "spell them alike, or rename one."
            )
        labels.append(cell.text)
    return labels


def _decimal_mark(cells: Iterable[_Cell], delimiter: str) -> str:
    """The mark of the first number that can be read in only one way."""
    doubtful = []
    for cell in cells:
        marks = [mark for mark, number in _NUMBER.items() if number.fullmatch(_plain(cell))]
        if _MAYBE_THOUSANDS.fullmatch(_plain(cell)):
            doubtful.append(cell)
        elif len(marks) == 1:
            return marks[0]
    for cell in doubtful:
        # Spreadsheets that write a thousand as 1.000 also put semicolons between columns.
        if "," in cell.text or delimiter == ";":
            raise cell.error(
                "may have a decimal mark or a thousands separator; "
                "save the scores with no separators and four or more decimals."
            )
    return "."


def _numbers(column: _Column, mark: str) -> Floats:
    """Plain numbers are converted all at once. Any others are read, or refused, one by one."""
    if not re.search(f"[^0-9eE+{mark}-]", "".join(column.texts)):
        with suppress(ValueError):
            values = np.array([float(text.replace(mark, ".")) for text in column.texts])
            if np.isfinite(values).all():
                return values
    return np.array([_number(cell, mark) for cell in column.cells()])


def _number(cell: _Cell, mark: str) -> float:
    text = _plain(cell)
    other = "," if mark == "." else "."
    if _NUMBER[mark].fullmatch(text):
        value = float(text.replace(other, "").replace(mark, "."))
        if math.isfinite(value):
            return value
    elif _NUMBER[other].fullmatch(text):
        raise cell.error(
            f"does not use the decimal mark {mark!r} of the other scores; "
            "use one mark throughout, and no thousands separators."
        )
    raise cell.error(
        "is not a finite number; correct it, delete the row, "
        "or, if the column does not hold scores, delete it or head it 'group' or 'notes'."
    )


def _plain(cell: _Cell) -> str:
    """With an ASCII minus, and without the spaces or apostrophes that separate thousands."""
    text = cell.text.replace("\N{MINUS SIGN}", "-")
    return re.sub(r"[^\d.,+-]", "", text) if _SPACED_THOUSANDS.fullmatch(text) else text
