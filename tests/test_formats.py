"""Each format of a corpus, as people save it."""

import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pytest
from helpers import read
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from s2s_cli.errors import UserError
from s2s_cli.text.normalize import normalize, normalize_source

PAIRS = [("Grüß dich, du", 'Say "hi"; go'), ("null", "007"), ("NA", "N/A")]
CSV = 'de,en\n"Grüß dich, du","Say ""hi""; go"\nnull,007\nNA,N/A\n'


def pairs(corpus, **settings):
    return [pair for pair in read(corpus, **settings) if pair != "above_header"]


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.removeprefix("de,en\n"),
        "My corpus,\nExported:,today\n\n" + CSV + ",\n\nde,en\n",
        'sep=;\nDeutsch;Englisch\nGrüß dich, du;"Say ""hi""; go"\nnull;007\nNA;N/A\n',
        ',EN-US,German text,note\n0,"Say ""hi""; go","Grüß\r\ndich, du",\n1,007,null,x\n2,N/A,NA,\n',
        'eng, deu\n"Say ""hi""; go", "Grüß dich, du"\n007, null\nN/A, NA',
        'Target (en)\tsource_text\nSay "hi"; go\t"Grüß\ndich, du"\n007\tnull\nN/A\tNA\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_csv_gives_the_same_pairs_however_it_is_saved(write, text, encoding):
    assert pairs(write("t.CSV", text.encode(encoding))) == PAIRS


cells = st.text('ab ,;|"\nü', max_size=8).map("x{}y".format)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rows=st.lists(st.tuples(cells, cells), min_size=1), delimiter=st.sampled_from(",;"))
def test_whatever_a_csv_writer_writes_is_read(write, rows, delimiter):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([("de", "en"), *rows])
    assert read(write("t.csv", text.getvalue())) == [(normalize_source(a), normalize(b)) for a, b in rows]


def test_a_tsv_cell_runs_on_only_where_the_rows_would_be_broken_otherwise(write):
    assert read(write("t", 'a\t"b\n\nc"\n"d\ne"\t"f\ng"\nh\t"i\nj"\tk\nl\tm\n')) == [
        ("a", "b c"), ("d e", "f g"), ("h", '"i'), ('j"', "k"), ("l", "m"),
    ]  # fmt: skip


@pytest.mark.parametrize("columns", [{"source": "Question", "target": "answer"}, ["id", "en", "de"]])
def test_columns_are_given_by_name_or_by_place(write, columns):
    assert read({"path": write("t.csv", "n,Answer,Question\n1,b,a\n"), "columns": columns})[-1] == ("a", "b")


def test_variants_of_one_language_are_told_apart(write):
    assert read(write("t.csv", "pt_PT,pt_BR\nb,a\n"), source_lang="pt-BR", target_lang="pt-PT") == [("a", "b")]


def test_a_sentence_about_languages_is_no_header(write):
    assert len(read(write("t", "Ich spreche Deutsch.\tI speak English.\nDeutsch\tGerman\n"))) == 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "fr,en\na,b\n", "does not name de and en"),
        ("t.csv", "de,en,en\na,b,c\n", "once each"),
        ("t.csv", "de,en\nJa,Yes\nNa, gut,Well\n", "line 3: 3 columns"),
        ("t.csv", 'de,en\n"Na,Well\nJa,Yes\n', "line 2: a quoted cell"),
        ("t.tsv", "17\tJa\t18\tYes\n19\tNein\t20\tNo\n", "numbers .*\n  column 1: 17\n  column 2: Ja"),
        ("t.jsonl", '{"q": "a", "r": "b"}\n', "column 1: q"),
        ("t.jsonl", '{"de": "a", "en": "b"}\n[\n', "line 2: Expecting value"),
        ("t.jsonl", '{"de": "\\ud83d", "en": "b"}\n', "line 1: .*surrogate"),
        ("t.tmx", "<tmx><body>\n<tu></body>", "line 2"),
        ("t.tmx", '<tmx><tu><tuv lang="fr"/><tuv lang="en"/></tu></tmx>', "It has: en, fr"),
        ("t.xlf", '<xliff srcLang="en" trgLang="fr"><segment/></xliff>', "is in en to fr"),
        ("t.po", 'msgid "a"\nnonsense\n', "line 2: .* PO file"),
        ("t.csv", "de,en\n", "no pair in it"),
        ("t.xlsx", "de,en", "Cannot read t.xlsx"),
        ("t.zip", "de,en", "Cannot read t.zip"),
        ("t.tar.gz", "", "Unpack it"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_the_cause(write, name, text, message):
    with pytest.raises(UserError, match=message):
        read(write(name, text))


def test_a_workbook_gives_its_sheets_that_name_the_languages(write):
    content = workbook(
        notes=[["Read me", "first"]], a=[["Title"], [], ["German", "English"], *PAIRS], b=[["en", "de"], [7, True]]
    )
    assert pairs(write("t.xlsx", content)) == [*PAIRS, ("TRUE", "7")]
    assert read({"path": "t.xlsx", "member": "notes"}) == [("Read me", "first")]
    with pytest.raises(UserError, match="these sheets: a, b"):
        read(write("t.xlsx", workbook(a=PAIRS, b=PAIRS)))


@pytest.mark.parametrize("nest", [lambda pair: pair, lambda pair: {"id": 1, "translation": pair}])
def test_json_lines_flat_and_nested(write, nest):
    lines = [json.dumps(nest({"eng_Latn": target, "de": source})) for source, target in [*PAIRS, (None, 1.50)]]
    assert read(write("t.jsonl.gz", gzip.compress("\n\n".join(lines).encode()))) == [*PAIRS, ("", "1.5")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_tmx(write, encoding, tmp_path):
    write("secret", "hidden")
    text = f"""<?xml version="1.0" encoding="{encoding}"?>
    <!DOCTYPE tmx SYSTEM "tmx14.dtd" [<!ENTITY leak SYSTEM "{(tmp_path / "secret").as_uri()}">]><tmx><body>
    <tu><tuv xml:lang="EN-US"><note>no</note>
<seg>Say <bpt i="1">{{\\b </bpt><hi>"hi"</hi><ept i="1">}}</ept>; go</seg></tuv>
        <tuv lang="fr"><seg>Salut</seg></tuv><tuv lang="de_DE"><seg>Grüß<!-- x --> dich,
        du</seg></tuv></tu>
    <tu><tuv lang="de"><seg>Allein</seg></tuv></tu>
    <tu><tuv lang="de"><seg>&leak;</seg></tuv><tuv lang="en"><seg>a</seg></tuv></tu></body></tmx>"""
    assert read(write("t.tmx", text.encode(encoding))) == [PAIRS[0], "untranslated", "entity"]


def test_xliff_of_both_versions_and_in_both_directions(write):
    write("1.xlf", """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">
      <file source-language="en" target-language="de">
      <trans-unit><source>A <g>dog</g><x/></source><target>Ein <g>Hund</g></target></trans-unit>
      <trans-unit><source>a</source><alt-trans><target>b</target></alt-trans></trans-unit>
      <trans-unit><source>a</source><target state="new">a</target></trans-unit></file></xliff>""")  # fmt: skip
    write("2.xliff", """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="de-CH" trgLang="en"><file><unit>
      <segment><source><pc>Ja</pc></source><target>Yes</target></segment></unit></file></xliff>""")  # fmt: skip
    assert read(["1.xlf", "2.xliff"]) == [("Ein Hund", "A dog"), "untranslated", "fuzzy", ("Ja", "Yes")]


PO = r"""msgid ""
msgstr "Language: de\nPlural-Forms: nplurals=3; plural=(n==0 ? 0 : n==1 ? 1 : 2);\n"

msgid "%d dog"
msgid_plural "%d dogs"
msgstr[0] "keine Hunde"
msgstr[1] "%d Hund"
msgstr[2] "%d Hunde"

#, fuzzy
msgid "Cat"
msgstr "Hut"

msgid "Bird"
msgstr ""

msgctxt "menu"
msgid ""
"Say \"hi\"\n"
"now"
msgstr "Grüß"

#~ msgid "Old"
#~ msgstr "Alt"
"""


def test_po_keeps_plurals_and_skips_what_is_unfinished(write):
    plurals = [("%d dog", "%d Hund"), ("%d dogs", "keine Hunde"), ("%d dogs", "%d Hunde")]
    expected = [*plurals, "fuzzy", "untranslated", ('Say "hi" now', "Grüß")]
    assert read(write("t.po", PO), source_lang="en", target_lang="de") == expected
    assert read("t.po")[0] == ("%d Hund", "%d dog")


def test_zip_archives(write):
    write("one.zip", zipped({"_about.txt": "x", "__MACOSX/._t.csv": "x", "d/": "", "d/t.csv": CSV}))
    write("opus.zip", zipped({"README": "x", "c.de-en.xml": "x", "c.de-en.en": "Yes\n", "c.de-en.de": "Ja\n"}))
    write("many.zip", zipped({"train.csv": CSV, "test.tsv": "Ja\tYes"}))
    write("side.zip", zipped({"lines.txt": "Ja"}))
    corpora = [
        "one.zip",
        "opus.zip",
        {"path": "many.zip", "member": "test.tsv"},
        {"source": "side.zip", "target": "side.zip"},
    ]
    assert read(corpora) == [*PAIRS, ("Ja", "Yes"), ("Ja", "Yes"), ("Ja", "Ja")]
    with pytest.raises(UserError, match=r"train\.csv, test\.tsv"):
        read("many.zip")
