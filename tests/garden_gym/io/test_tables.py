"""Text and tables, saved in the ways that people and their programs save them."""

import csv
import io
import json
import random
import zipfile
from pathlib import Path

import openpyxl
import pytest

from garden_gym import InputError
from garden_gym._io.tables.formats import read_table
from garden_gym._support.text import read_text

SHARED = Path(__file__).parents[3].parent / "shared" / "data"
SENTENCES = [
    "Too many questions, honestly.",
    "Great service",
    'It never said "why"; sad',
    "Slow, dull, wrong",
]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252"],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.filterwarnings("ignore:.*not UTF-8")
def test_text_is_the_same_in_every_encoding_and_line_end(saved, encoding, end):
    text = "Größe, l’été\n“crème” – 5 €, 20 °C, 3 m²\n"
    assert read_text(saved(text.replace("\n", end).encode(encoding))) == text


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("красный", "cp1251"),
        ("红色的花", "gbk"),
        ("赤いバラ", "shift_jis"),
        ("biały", "cp1250"),
        ("café", "mac_roman"),
    ],
)
def test_another_code_page_is_pointed_out_until_it_is_named(saved, word, encoding):
    path = saved(f"color\n{word}\n".encode(encoding))
    try:
        said = read_table(path).warnings[0]
    except InputError as error:
        said = str(error)
    assert "encoding" in said
    table = read_table(path, encoding=encoding)
    assert (table.rows, table.warnings) == ([[word]], [])


@pytest.mark.parametrize("word", ["España", "añejo", "crème", "L’Oréal", "Smørrebrød", "£5", "„groß“"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("above", [0, 25_000])
def test_one_accented_word_is_enough_however_late(saved, word, encoding, above):
    text = "name,color\n" + "rose,red\n" * above + f"tulip,{word}\n"
    assert read_table(saved(text.encode(encoding))).rows[-1] == ["tulip", word]


@pytest.mark.parametrize(
    ("row", "encoding"), [("さくら,ピンク", "shift_jis"), ("牡丹,粉红色", "gbk"), ("국화,노랑", "euc_kr")]
)
def test_east_asian_code_pages_are_recognized(saved, row, encoding):
    text = f"name,color\n{row}\n"
    with pytest.warns(UserWarning, match="not UTF-8"):
        assert read_text(saved(text.encode(encoding))) == text


def test_the_warning_shows_a_word_and_a_mark_overrules_the_named_encoding(saved):
    assert "'crème'" in read_table(saved("name,color\nrose,crème\n".encode("cp1252"))).warnings[0]
    assert read_table(saved("color\ncrème\n".encode("utf-8-sig")), encoding="cp1252").rows == [["crème"]]


def test_control_characters_do_not_make_text_binary(saved):
    assert read_text(saved("a,b\n\x1b[31mred\x1b[0m,x\n\x1a")) == "a,b\n\x1b[31mred\x1b[0m,x\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (random.Random(0).randbytes(3000), "binary"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"\xd0\xcf\x11\xe0\xa1", "Office"),
        (b"PK\x03\x04 cut short", "damaged"),
        ("a,b\n1,2".encode("utf-16")[:-1], "cut short"),
        ("<html><table>", "web page"),
        (",,\n,,\n", "only empty cells"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\nx,y,z\nx,y\n", "line 3: there are 3 cells"),
        ('a,b\nx,"y\nx,y\nx,y\n', "line 2: a quote is not closed"),
        ('a,b\nx,"y\nx,y\nx,"y z"\nx,y\n', "line 2: a quote is not closed"),
        ("rose,red,5\ntulip,red,7\n", "looks like data"),
        ('[{"a": 1},\n{"a": 2},]', "line 2.*not valid JSON"),
        ('{"a": 1}\n{"a": 2}\n{"a": \n', "not valid JSON"),
        ('{"a": 1}\n\n7\n', "line 3: expected a record"),
        ('{"x": [{"a": 1}], "y": [{"a": 2}]}', "several lists"),
        ('{"items": []}', "no records"),
        ('[{"a":' * 5000, "too deep"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_an_unreadable_file_gets_one_line_with_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message) as error:
        read_table(saved(content))
    assert "table.csv" in str(error.value)
    assert "\n" not in str(error.value)


def test_missing_files_folders_and_limits(tmp_path, saved):
    with pytest.raises(InputError, match="no file"):
        read_text(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path)
    with pytest.raises(InputError, match="unknown encoding"):
        read_table(saved("a"), encoding="klingon")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**28 + 1)
    with pytest.raises(InputError, match="256 MB"):
        read_text(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="2,000,000 rows"):
        read_table(saved("a,b\n" * 2_000_002))
    with pytest.raises(InputError, match="1,000 columns"):
        read_table(saved(",".join(f"c{c}" for c in range(1001)) + "\n" + "x," * 1000 + "x"))


@pytest.mark.parametrize("expect", [(), ["name"]])
@pytest.mark.parametrize(
    "top",
    [
        "Our plants\n\n",
        "Our plants,,\n,,\n",
        "Price list, spring\n\n",
        "# Exported: 2024-01-31\n# Source: till\n",
        "Exported,2024-01-31\nRows,2\n\n",
        "Exported:,today,\n",
        "Details,,Values\n",
        "sep=,\n",
    ],
)
def test_the_header_is_found_under_titles(saved, top, expect):
    table = read_table(saved(top + "name,color,sold\nrose,red,5\n\ntulip,white,7\n"), expect=expect)
    assert table.columns == ["name", "color", "sold"]
    assert table.rows == [["rose", "red", "5"], ["tulip", "white", "7"]]
    assert table.lines == [top.count("\n") + 2, top.count("\n") + 4]


def test_rows_that_are_no_data_are_skipped_with_a_warning(saved):
    table = read_table(saved("name,tall\n,cm\nrose,50\nname,tall\noak,900\nTotal,950\n\nPrinted on Monday\n"))
    assert table.rows == [["rose", "50"], ["oak", "900"]]
    assert sorted(warning[-7:] for warning in table.warnings) == ["line 2.", "line 4.", "line 6.", "line 8."]


def test_odd_rows_are_not_taken_for_a_header_or_a_total(saved):
    rows = [["rose", "red", "tbd"], ["name", "red", "4"], ["Total", "blue", "5"]]
    table = read_table(saved("title,color,sold\n" + "\n".join(map(",".join, rows))), expect=["name"])
    assert (table.columns, table.rows) == (["title", "color", "sold"], rows)


def test_columns_are_found_by_any_spelling(saved):
    table = read_table(saved(",Question Cost ,color,Color,\n0,1,red,blue,\n1,2,red,pink,\n"))
    assert table.columns == ["column 1", "Question Cost", "color", "Color 2"]
    assert table.index("question-cost") == table.find("cost", "QUESTION_COST") == 1
    assert table.find("size") is None
    with pytest.raises(InputError, match="did you mean 'color'"):
        table.index("colr")


@pytest.mark.parametrize(
    ("content", "cell", "number"),
    [
        ("a,b\nx,2\n", "1.234", 1.234),
        ("a,b\nx,2\n", "1,234", 1234),
        ("a,b\nx,2\n", "12,34,567", 1234567),
        ("a,b\nx,2\n", "−1e3", -1000),
        ("a,b\nx,2\n", "n/a", None),
        ('a,b\nx,"2,5"\n', "1,234", 1.234),
        ("a;b\nx;2,5\n", "1.234", 1234),
        ("a;b\nx;2.5\n", "1.234", 1.234),
        ("a;b\nx;2\n", "1\u202f234,5", 1234.5),
        ("a;b\nx;2\n", "0,125", 0.125),
        ("a;b\nx;2\n", "1.234.567", 1234567),
    ],
)
def test_numbers_follow_the_tables_notation(saved, content, cell, number):
    assert read_table(saved(content)).number(cell) == number


@pytest.mark.parametrize("cell", ["1.234", "1,234", "five", "inf", "1_000", "1,2,3", "1e999", "9" * 400])
def test_what_is_no_number_or_reads_two_ways_is_refused(saved, cell):
    with pytest.raises(InputError, match=r"not a number|could be 1234 or 1\.2340"):
        read_table(saved("a;b\nx;2\n")).number(cell)


@pytest.mark.parametrize("expect", [(), ["feedback"]])
@pytest.mark.parametrize("sentences", [SENTENCES, ["Slow, really", "Nice, thanks", "Good, but dull"]])
def test_one_column_keeps_its_commas(saved, sentences, expect):
    lines = "\n".join(sentences)
    quoted = io.StringIO()
    csv.writer(quoted).writerows([line] for line in ["Feedback", *sentences])
    for content, name, column in [
        (lines, "a.txt", "text"),
        ("Feedback\n" + lines, "b.csv", "Feedback"),
        (quoted.getvalue(), "c.csv", "Feedback"),
    ]:
        table = read_table(saved(content, name), expect=expect)
        assert (table.columns, table.rows) == ([column], [[line] for line in sentences])


def test_a_spreadsheets_unicode_text_export_has_columns(saved):
    table = read_table(saved("kind\tcolor\r\nrose\tred, dark\r\n".encode("utf-16"), "export.txt"))
    assert table.rows == [["rose", "red, dark"]]


def test_whatever_the_csv_module_writes_is_read_back(saved):
    rng = random.Random(0)
    pieces = [
        "red",
        "a, b",
        'say "hi"',
        "x;y",
        "two\nlines",
        "1,5",
        "3.25",
        "tab\there",
        "é",
        "a|b",
        '5" pot',
    ]
    for _ in range(300):
        names = ["name", "color", "size", "kind"][: rng.randint(2, 4)]
        rows = [
            [" ".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in names]
            for _ in range(rng.randint(1, 8))
        ]
        text = io.StringIO()
        quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting).writerows([names, *rows])
        table = read_table(saved(text.getvalue()), expect=rng.choice([(), ["name"]]))
        assert (table.columns, table.rows) == (names, rows), text.getvalue()


def test_damaged_files_never_raise_anything_else(saved):
    rng = random.Random(1)
    pieces = [*',;\t\n\n\n"{}[]:# ', "a", "name", "1", "2,5", "Total", "sep=", '{"a":', "\0", "é", "```"]
    read = 0
    for _ in range(1500):
        try:
            table = read_table(saved("".join(rng.choices(pieces, k=rng.randint(1, 25)))), expect=["name"])
        except InputError:
            continue
        read += 1
        assert {len(row) for row in table.rows} == {len(table.columns)}
        assert len(table.lines) == len(table.rows)
    assert read > 100


@pytest.mark.parametrize(
    "data",
    [
        [{"name": "rose", "tall": 1.0}, {"Tall": 2.5, "NAME ": " oak"}],
        {"count": 2, "result": {"items": [{"name": "rose", "tall": 1}, {"name": "oak", "tall": 2.5}]}},
        {"rose": {"tall": 1}, "oak": {"tall": 2.5}},
        {"name": ["rose", "oak"], "tall": [1, 2.5]},
        {"name": {"0": "rose", "1": "oak"}, "tall": {"0": 1, "1": 2.5}},
        {"columns": ["name", "tall"], "index": [0, 1], "data": [["rose", 1], ["oak", 2.5]]},
    ],
)
def test_the_usual_shapes_of_json(saved, data):
    table = read_table(saved(json.dumps(data, indent=1), "table.json"))
    assert (table.columns, table.rows) == (["name", "tall"], [["rose", "1"], ["oak", "2.5"]])


def test_json_lines_with_nested_and_missing_keys(saved):
    table = read_table(saved('{"a": {"b": true}, "c": ["x", "y"]}\n\n{"c": null, "d": 0}\n', "table.json"))
    assert table.columns == ["a.b", "c", "d"]
    assert (table.rows, table.lines) == ([["true", "x;y", ""], ["", "", "0"]], [1, 3])


def test_a_workbook_with_a_cover_sheet_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Stock")
    for row in [["Our plants"], [], ["kind", "name", "sold"], ["tree", "oak", 2.0], [None, "elm", "=1+1"]]:
        sheet.append([None, *row])
    sheet.merge_cells("B4:B5")
    book.save(path := tmp_path / "book.xlsx")
    table = read_table(path)
    assert (table.rows, table.lines) == ([["tree", "oak", "2"], ["tree", "elm", ""]], [4, 5])
    assert table.where(1).endswith("book.xlsx, row 5")
    assert "Formulas" in table.warnings[0]
    assert "'Stock' was read, not 'Sheet'" in table.warnings[1]
    assert read_table(path, sheet="stock").rows == read_table(path, sheet=2).rows == table.rows
    with pytest.raises(InputError, match="did you mean 'Stock'"):
        read_table(path, sheet="stok")


@pytest.mark.parametrize("renamed", [{}, {"workbook.xml": "book2.xml", "worksheets/": "pages/"}])
def test_a_merged_cell_reads_as_shown_in_every_row_whatever_the_parts_are_called(tmp_path, renamed):
    book = openpyxl.Workbook()
    for row in [["name", "discount"], ["oak", 0.1], ["elm"]]:
        book.active.append(row)
    book.active["B2"].number_format = "0%"
    book.active.merge_cells("B2:B3")
    book.save(usual := io.BytesIO())
    with zipfile.ZipFile(usual) as source, zipfile.ZipFile(path := tmp_path / "book.xlsx", "w") as target:
        for name in source.namelist():
            content = source.read(name).decode()
            for old, new in renamed.items():
                name, content = name.replace(old, new), content.replace(old, new)
            target.writestr(name, content)
    assert read_table(path).rows == [["oak", "10%"], ["elm", "10%"]]


def test_a_zip_archive_of_something_else_is_no_workbook(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "shop.xlsx", "w") as archive:
        archive.writestr("shop.csv", "name,color")
    with pytest.raises(InputError, match="no xlsx workbook"):
        read_table(path)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the public data in ../shared/data")
def test_rated_dialogues_have_the_rows_that_the_csv_module_finds():
    path = SHARED / "ab_redial" / "annotated_dialogues.csv"
    with path.open(newline="", encoding="utf-8") as file:
        names, *rows = csv.reader(file)
    table = read_table(path)
    assert table.columns == names
    assert [row[-1].split() for row in table.rows] == [row[-1].split() for row in rows]
