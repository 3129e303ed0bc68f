import csv
import gzip

import pandas as pd
import pytest

from ebrw.data.tables import read_stimuli, read_table

CLEAN = "participant,probe,lag,rt\n007,NA,1,0.512\n7,Bär,2,1.25\n8,None,3,2.0\n"
EXPECTED = {
    "participant": ["007", "7", "8"],
    "probe": ["NA", "Bär", "None"],
    "lag": [1, 2, 3],
    "rt": [0.512, 1.25, 2.0],
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="trials.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Experiment 1,,,\nExported,2020-01-01\n\n" + CLEAN,
    "groups": "who,,what,when\n" + CLEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(saved, form):
    table = read_table(saved(FORMS[form]))
    assert table.to_dict("list") == EXPECTED
    assert table["lag"].dtype == "int64"


def test_gzip(saved):
    assert read_table(saved(gzip.compress(CLEAN.encode()), "t.CSV.GZ")).to_dict("list") == EXPECTED


def test_excel(tmp_path):
    path = tmp_path / "trials.xlsx"
    pd.DataFrame(EXPECTED).to_excel(path, index=False, startrow=2, startcol=1)
    table = read_table(path)
    assert table.to_dict("list") == EXPECTED
    assert table.index[0] == (str(path), 4)
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"a": [1], "b": [2]}).to_excel(book, sheet_name="pilot", index=False)
    with pytest.raises(ValueError, match="'Sheet1', 'pilot' all hold tables"):
        read_table(path)
    assert read_table(path, sheet="pilot").to_dict("list") == {"a": [1], "b": [2]}


def test_rows_are_numbered_as_in_a_spreadsheet(saved):
    table = read_table(saved('Title\n\nprobe,lag,rt\n\n"two\nlines",1,1\n\nb,2,1\n'))
    assert table.index.get_level_values("source_row").tolist() == [5, 7]


def test_labels_and_text_far_below_the_sampled_head_survive(saved):
    table = read_table(saved("participant,lag\n" + "7,1\n" * 3000 + "007,late\n"))
    assert table.iloc[-1].tolist() == ["007", "late"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_on_every_row(saved, encoding):
    assert set(read_table(saved(("probe,rt\n" + "é,1\n" * 50).encode(encoding)))["probe"]) == {"é"}


def test_text_in_any_script(saved):
    words = ["Позо", "碧鸿", "46 ℃, 39 µm", "👩‍💻 ✅"]
    path = saved("")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["probe", "rt"], *([word, 1] for word in words)])
    assert read_table(path)["probe"].tolist() == words


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "the file is empty"),
        ("a,b\n", "t.csv", "no rows of data"),
        ("1,2\n3,4\n", "t.csv", "Add a row of column names"),
        ("probe,rt\na,0,5\nb,1,2\n", "t.csv", "row 2 has more cells"),
        ("a,b\n1,2\n1,0,5\n1,2\n", "t.csv", "row 3 has more cells"),
        ("a,b\n" + "1,2\n" * 300 + "1,0,5\n", "t.csv", "row 302 has more cells"),
        ('a,b\n1,2\n1,2\n1,"2\n', "t.csv", "quote in row 4"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:30], "t.csv.gz", "cannot be read"),
        ("not a workbook", "t.xlsx", "cannot be read"),
    ],
    ids=range(9),
)
def test_broken_files_are_named_with_the_cause(saved, content, name, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read_table(saved(content, name))


@pytest.mark.parametrize("header", ["name,size", ",size", "Item,size"])
def test_stimuli_are_indexed_by_their_labels(saved, header):
    assert read_stimuli(saved(f"{header}\n1,0.5\nNA,2\n")).to_dict() == {"size": {"1": 0.5, "NA": 2}}


def test_stimulus_labels_must_be_present_and_distinct(saved):
    with pytest.raises(ValueError, match="row 3, column 'stimulus': stimulus 'a' is listed twice"):
        read_stimuli(saved("size,stimulus\n1,a\n2,a\n"))
    with pytest.raises(ValueError, match="row 3, column 'stimulus': the stimulus has no label"):
        read_stimuli(saved("size,stimulus\n1,a\n2,\n"))


def test_utf8_is_never_taken_for_windows_1252(tmp_path):
    label = "$x_1$ \N{CJK UNIFIED IDEOGRAPH-8D64}"
    (tmp_path / "t.csv").write_text("probe,response\n" + f"s1,{label}\ns2,<b>B</b>\n" * 300, encoding="utf-8")
    assert read_table(tmp_path / "t.csv")["response"].iloc[0] == label
