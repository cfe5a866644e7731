import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from study import reading
from study.errors import UserError
from study.reading import read_table

ROWS = [{"text": "NA", "label": "007"}, {"text": "a, b; c", "label": ""}]


@pytest.mark.parametrize("required", [["text", "label"], []])
@pytest.mark.parametrize(
    "content",
    [
        'text,label\nNA,007\n"a, b; c",\n',
        '\ufeff Text ;LABEL\r\nNA;007\r\n"a, b; c";\r\n',
        "text\tlabel\nNA\t007\na, b; c\n",
        'Pilot study,,\n,,\ntext,label,\n\nNA,007,\n,,\n"a, b; c",,\n',
        'sep=;\ntext;label\nNA;007\ntext;label\n"a, b; c";',
        'text, label\nNA, 007\n"a, b; c", \n',
    ],
)
def test_files_as_people_save_them_read_alike(content, required):
    assert read_table(content.encode(), required).to_dict("records") == ROWS


def test_rows_are_numbered_as_in_a_spreadsheet():
    table = read_table(b'Title\n\ntext,label\n"two\nlines",1\n\nlast,0\n', ["text"])
    assert list(table.index) == [4, 6]


def test_a_single_column_keeps_its_commas_and_empty_messages():
    assert list(read_table(b'text\nWell, no\n""\n\n007\n', ["text"])["text"]) == ["Well, no", "", "007"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n\n", "is empty"),
        (b"message,label\nhi,1\n", "no 'text' column.*'message', 'label'"),
        (b"text,label\nhi,1\nwell, no,0\n", "row 3: 3 cells"),
        (b'text,label\n"open,1\nnext,0\n', "row 2: a double quote"),
        (b"text,Text\na,b\n", "two columns are named 'text'"),
        ("text\ncafé\n".encode("cp1252"), "not UTF-8.*line 2"),
    ],
)
def test_a_file_that_cannot_be_read_says_where(content, message):
    with pytest.raises(UserError, match=message):
        read_table(content, ["text"])


def test_missing_and_oversized_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"Cannot read gone\.csv"):
        read_table(tmp_path / "gone.csv", [])
    monkeypatch.setattr(reading, "_MAX_BYTES", 5)
    with pytest.raises(UserError, match="larger than the limit"):
        read_table(b"text\nhello\n", [])


@given(st.lists(st.text(), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_text_survives(texts, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert list(read_table(file.getvalue().encode(), ["text"])["text"]) == texts
