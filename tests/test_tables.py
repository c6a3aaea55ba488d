"""Score tables and label files as spreadsheets save them, and the CSV that we write."""

import csv
import io

import numpy as np
import pytest

from prewhiten.errors import InputError
from prewhiten.io.tables import read_labels, read_scores, write_table

CLEAN = "truth,group,My score\n0,a,-0.25\n1,a,1.125\n0,b,1234.5\n1,b,3\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def with_first_column(header):
    first, *rest = CLEAN.splitlines(keepends=True)
    return f"{header},{first}" + "".join(f"{n},{line}" for n, line in enumerate(rest))


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "quoted decimal commas": '"' + SEMICOLONS.replace(";", '","').replace("\n", '"\n"')[:-1],
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "unicode text": SEMICOLONS.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "case and padding": CLEAN.replace("truth,group", "TRUTH,Group").replace(",", " , "),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "title": '"Ground truth" study, 2 observers\nsep=;\n\n' + SEMICOLONS,
    "logical truth": CLEAN.replace("\n0", "\nFALSE").replace("\n1", "\nTrue"),
    "decimal truth": CLEAN.replace("\n0", "\n0.0").replace("\n1", "\n1.0"),
    "thousands": SEMICOLONS.replace("1234", "1.234"),
    "french thousands": SEMICOLONS.replace("1234", "1\N{NARROW NO-BREAK SPACE}234"),
    "swiss thousands": CLEAN.replace("1234", "1'234"),
    "typeset minus and exponent": CLEAN.replace("-0.25", "\N{MINUS SIGN}2.5E-01"),
    **{f"{name!r} column": with_first_column(name) for name in ("", "Unnamed: 0", "ID", "Notes")},
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_spreadsheet_forms_give_the_same_table(saved, text):
    table = read_scores(saved(text))
    assert list(table.scores) == ["My score"]
    assert [s.tolist() for s in table.scores["My score"]] == [[-0.25, 1234.5], [1.125, 3]]
    assert (table.groups, table.objects) == ((["a", "b"], ["a", "b"]), None)


def test_several_observers_and_objects(saved):
    table = read_scores(saved("cho:a=1,b=2,c=3;object;truth;npw\n1;;0;2\n3;disc;1;4\n5;bar;1;6"))
    assert {name: [s.tolist() for s in pair] for name, pair in table.scores.items()} == {
        "cho:a=1,b=2,c=3": [[1], [3, 5]],
        "npw": [[2], [4, 6]],
    }
    assert (table.groups, table.objects) == (None, ["disc", "bar"])


def test_three_decimals_are_not_doubted_between_commas(saved):
    assert read_scores(saved("truth,s\n0,1.234\n1,5\n")).scores["s"][0] == [1.234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("truth\ts\n0\t987\n1\t1,234\n", "line 3, column 's': '1,234' may have a decimal mark"),
        ("truth;s\n0;987\n1;1.234\n", "line 3, column 's': '1.234' may have a decimal mark"),
        ('truth,s\n0,0.5\n1,"1,234"\n', "line 3, column 's': '1,234' does not use the decimal"),
        ("truth,s\n0,1,5\n1,2,5\n", "line 2: '0,1,5' has more values"),
        ("truth,s,,\n0,1,5,\n1,2,5,\n", "line 2: '0,1,5,' has more values"),
        ("Title\n\ntruth,s\n0,1\n\n2,1\n", "line 6, column 'truth': '2' is not a class"),
        ("truth,s\n0,1\n1\n", "line 3, column 's': an empty cell is not a finite number"),
        *(
            (f"truth,s\n0,1\n1,{value}\n", f"line 3, column 's': '{value}' is not a finite")
            for value in ("nan", "1e999", "1_0", "#DIV/0!", "5%")
        ),
        ('truth,s,name\n0,1,a\n1,2,"b\n1,3,c\n', "line 3: this is not valid CSV"),
        ("truth,s,group\n0,1,a\n1,2,\n", "line 3, column 'group': an empty cell is not a label"),
        ("truth,s,group\n0,1,a\n1,2,A\n", "'A' differs only in case or spacing from 'a' on line 2"),
        ("truth,s,S\n0,1,2\n1,2,3\n", "line 1: 'S' heads two columns"),
        ("truth,id\n0,1\n1,2\n", "no score column"),
        ("truth,s\n0,1\n0,2\n", "no row with truth 1"),
        ("truth,s\n", "nothing below its header"),
        ("class,s\n0,1\n1,2\n", "no column named 'truth'"),
    ],
)
def test_doubtful_tables_are_refused_with_the_place(saved, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read_scores(saved(content))


@pytest.mark.parametrize("read", [read_scores, read_labels])
def test_files_that_are_not_tables(saved, tmp_path, read):
    for content, message in (
        (b" \n,,\n", "is empty"),
        (b"truth\0\1", "is binary"),
        ("group\nZürich\n".encode("cp1252"), "line 2: this is not UTF-8"),
    ):
        with pytest.raises(InputError, match=message):
            read(saved(content))
    for path, message in ((tmp_path / "missing.csv", "No such file"), (tmp_path, "directory")):
        with pytest.raises(InputError, match=message):
            read(path)


@pytest.mark.parametrize(
    "text",
    [
        "night 1\nnight 1\n7",
        '\ufeff night 1 ;;\r\n\r\n"night 1";;\r\n7;;\r\n',
        "Group\nnight 1\nnight 1\n7\n",
        "Nights\nfile\tgroup\na\tnight 1\nb\tnight 1\nc\t7\n",
    ],
)
def test_label_files(saved, text):
    assert read_labels(saved(text)) == ["night 1", "night 1", "7"]


def test_a_table_without_a_group_column_is_not_a_list_of_labels(saved):
    with pytest.raises(InputError, match="line 1: 'file,night' is more than one label"):
        read_labels(saved("file,night\na,1\nb,1\n"))


def test_written_scores_read_back_exactly(saved):
    values = [-0.1, 1 / 3, 5e-324, np.float64(-1.7e308), np.float32(0.1), np.int64(-7)]
    stream = io.StringIO()
    write_table(stream, ["truth", "s"], [(n // 3, value) for n, value in enumerate(values)])
    assert "\r" not in stream.getvalue()
    scores = np.concatenate(read_scores(saved(stream.getvalue())).scores["s"])
    assert scores.tolist() == [float(value) for value in values]


def test_text_cannot_run_as_a_formula():
    risky = ["=1+1", "+A1", "-x.npy", "@SUM(1)", "\tx", "\r=1", " =1"]
    harmless = ["a\r=1", 'a,"b"', "-1.5", "a=b", "", "Zürich"]
    stream = io.StringIO(newline="")
    write_table(stream, risky, [harmless, [None, -2]])
    stream.seek(0)
    assert list(csv.reader(stream)) == [[f"'{text}" for text in risky], harmless, ["", "-2"]]


def test_nor_where_a_spreadsheet_splits_at_semicolons_or_tabs():
    stream = io.StringIO()
    write_table(stream, ["a;=1", "b\t@c", "d;e"], [])
    assert stream.getvalue() == "a;'=1,b\t'@c,d;e\n"
