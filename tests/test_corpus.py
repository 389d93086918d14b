"""Lines, pairs, splits, downloads and the phrasebook."""

import bz2
import gzip
import hashlib
import io
import lzma
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import ROOT, data_config, read, snapshot
from hypothesis import given
from hypothesis import strategies as st

from s2s_cli.corpus.phrasebook import generate
from s2s_cli.corpus.splits import load_splits
from s2s_cli.corpus.starter import write_demo
from s2s_cli.errors import UserError
from s2s_cli.lines import stream_lines

PAIRS = [("Grüß dich", "Hello"), ("null", "007")]
TABLE = "Grüß dich\tHello\nnull\t007\n"
TWO_FILES = {"source": "a", "target": "b"}


class Trickle(io.BytesIO):
    """A pipe that delivers a few bytes at a time."""

    def __init__(self, content, size):
        super().__init__(content)
        self.size = size

    def read1(self, _size):
        return super().read1(self.size)


@given(
    lines=st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n\ufeff"))),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    size=st.integers(1, 20),
)
def test_lines_are_the_same_however_they_are_saved_and_delivered(lines, ending, encoding, size):
    stream = Trickle("".join(line + ending for line in lines).encode(encoding), size)
    assert [line for block in stream_lines(stream, "pipe") for line in block] == lines


@pytest.mark.parametrize(
    ("suffix", "compress"), [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress)]
)
def test_tables_and_pairs_of_files_compressed_or_not(write, suffix, compress):
    for name, text in (("t", TABLE), ("a", "Grüß dich\nnull"), ("b", "Hello\n007\n")):
        write(name + suffix, compress(text.encode()))
    assert read(["t" + suffix, {"source": "a" + suffix, "target": "b" + suffix}]) == PAIRS * 2


def test_a_truncated_archive_is_an_error(write):
    write("t.gz", gzip.compress(TABLE.encode() * 100)[:-12])
    with pytest.raises(UserError, match=r"Cannot read t\.gz"):
        read("t.gz")


def test_undecodable_bytes_name_the_file_the_line_and_the_option(write):
    write("t", ("a\tb\n" + TABLE).encode("cp1252"))
    with pytest.raises(UserError, match=r"t, line 2: .*data\.encoding"):
        read("t")
    assert read("t", encoding="cp1252")[1:] == PAIRS


def test_files_of_different_lengths_give_both_counts(write):
    write("a", "1\n2\n3\n")
    write("b", "1\n2\n")
    with pytest.raises(UserError, match="a has 3, b has 2"):
        read(TWO_FILES)


def test_trailing_blank_lines_on_one_side_are_accepted(write):
    write("a", "Grüß dich\nnull\n\n \n")
    write("b", "Hello\n007")
    assert read(TWO_FILES) == PAIRS


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Hello\tGrüß dich\tCC-BY #1\n007\tnull\tCC-BY #2\n", ["target", "source"]),
        ("1\tGrüß dich\tHello\n2\tnull\t007\tnote\n", ["id", "source", "target"]),
        ("\n Gru\u0308ß  dich \tHello\t\r\n\t\n\ufeffnull\t007", None),
        ("EN\tDE\nHello\tGrüß dich\n007\tnull\n", None),
        ("source\ttarget\n" + TABLE, None),
        ('"Grüß\u00a0dich"\t"Hello"\n"null"\t"007"\n', None),
    ],
)
def test_tables_as_people_save_them(write, text, columns):
    write("t", text)
    assert read({"path": "t", "columns": columns}) == PAIRS


def test_quotes_are_text_unless_a_spreadsheet_added_them(write):
    write("t", '"Sag ""ja""."\tSay "yes".\n"Ja."\t"Yes."\n')
    assert read("t") == [('Sag "ja".', 'Say "yes".'), ('"Ja."', '"Yes."')]


def test_an_unmatched_quote_does_not_swallow_later_rows(write):
    write("t", '"Na\t"Well\n' + TABLE)
    assert read("t") == [('"Na', '"Well'), *PAIRS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nc,d\n", "no line with two texts"),
        (TABLE + "a\tb\tc\n", "line 3: 3 columns"),
        ("a\tb\rc\td\r", "carriage returns"),
    ],
)
def test_ambiguous_tables_are_refused(write, text, message):
    write("t", text)
    with pytest.raises(UserError, match=message):
        read("t")


def test_the_split_is_random_repeatable_and_shares_no_source(write):
    write("t", "".join(f"{'x' * (n // 3 + 1)}\t{'y' * (n // 3)}{n}\n" for n in range(600)))
    splits = load_splits(data_config("t"))
    held_out = {pair.source for pair in splits.valid}
    assert (len(splits.train), len(splits.valid)) == (570, 30)
    assert not held_out & {pair.source for pair in splits.train}
    assert min(map(len, held_out)) < 100 < max(map(len, held_out))
    assert load_splits(data_config("t")) == splits


@pytest.fixture
def server(tmp_path):
    """A loopback server for tmp_path. `requests` lists the paths that it was asked for."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            httpd.requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as httpd:
        httpd.requests, httpd.url = [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_a_url_is_downloaded_once_and_checked(write, server):
    content = gzip.compress(TABLE.encode())
    write("my t.gz", content)
    corpus = {"path": "my t.gz", "sha256": hashlib.sha256(content).hexdigest()}
    assert read(corpus, root=server.url) == read(f"{server.url}/my%20t.gz") == PAIRS
    assert server.requests == ["/my%20t.gz"]


def test_a_wrong_checksum_is_refused_and_nothing_is_cached(write, server, tmp_path):
    write("t", TABLE)
    with pytest.raises(UserError, match="does not match its checksum"):
        read({"path": "t", "sha256": "0" * 64}, root=server.url)
    assert not snapshot(tmp_path / "cache")


def test_a_failed_download_is_a_message_without_the_urls_secrets(server):
    with pytest.raises(UserError, match="HTTP 404") as error:
        read(f"{server.url}/missing?token=secret")
    assert "secret" not in str(error.value)


def test_the_phrasebook_in_data_is_what_the_generator_writes(tmp_path):
    write_demo(tmp_path / "configs/demo.yaml", tmp_path / "data/phrasebook")
    assert len(snapshot(tmp_path)) == 4
    assert all((ROOT / name).read_bytes() == content for name, content in snapshot(tmp_path).items())


def test_the_phrasebook_covers_the_examples_and_hides_its_test_sentences():
    book = generate()
    assert {("我是中国人", "I am Chinese"), ("机器学习", "machine learning")} <= set(book["train"])
    for side in (0, 1):
        assert not {pair[side] for pair in book["train"]} & {pair[side] for pair in book["test"] + book["valid"]}
