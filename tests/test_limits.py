"""Input past a limit is refused, by a process that may take little memory and processor time."""

import gzip
import resource
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import process

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
UNIT = '<tmx><tu><tuv lang="de"><seg>{}</seg></tuv><tuv lang="en"><seg>a</seg></tuv></tu></tmx>'
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))


def refusal_under_a_cap(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    result = process(*arguments, preexec_fn=cap, env={"OPENBLAS_NUM_THREADS": "1"})
    assert result.returncode == 2, result.stderr
    return result.stderr.decode()


def read_under_a_cap(name):
    return refusal_under_a_cap("init", name, "--source-lang", "de", "--target-lang", "en", "--columns", "de,en")


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("t.tsv", lambda: b"a" * 50_000_000, "limit of 1,000,000 characters"),
        ("t.tsv.gz", lambda: gzip.compress((b"a" * 5000 + b"\tb\n") * 1000) * 2000, "over 200 times"),
        ("t.tmx", lambda: f'<!DOCTYPE tmx [<!ENTITY e0 "ha">{LAUGHS}]>{UNIT.format("&e10;")}', "amplification"),
        ("t.tmx", lambda: UNIT.format("<hi>" * 5000 + "</hi>" * 5000), "depth"),
        ("t.jsonl", lambda: '{"de":' + "[" * 100_000, "line 1"),
    ],
)
def test_a_corpus(write, name, make, message):
    assert message in read_under_a_cap(write(name, make()))


@pytest.mark.parametrize("name", ["t.zip", "t.xlsx"])
def test_an_archive(name):
    with zipfile.ZipFile(Path(name), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.tsv", b"\n" * 30_000_000)
    assert "over 200 times" in read_under_a_cap(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [("# a\n" * 100_000, "200,000 characters"), ("[" * 50_000, "20 levels"), (ALIASES, "50,000 values")],
    ids=["size", "depth", "aliases"],
)
def test_a_config(write, text, message):
    assert message in refusal_under_a_cap("train", "--config", write("c.yaml", text))
