"""`s2s serve`, as a real process on loopback."""

import asyncio
import json
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
from helpers import S2S, refused
from hypothesis import given
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI
from playwright.sync_api import expect

from s2s_cli.decoding.translator import Decoding
from s2s_cli.server.batching import Batcher, Overloaded
from s2s_cli.server.documents import Html

ORDER = {"q": "一二", "source": "zh", "target": "en", "api_key": "sésame"}


@contextmanager
def serving(model):
    command = [*S2S, "serve", "--model", model, "--port", "0", "--api-key", ORDER["api_key"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            process.url = process.stdout.readline().split()[-1]
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def url(stored):
    with serving(stored / "transformer") as server:
        yield server.url


def post(url, body=None, **fields):
    request = Request(
        f"{url}/translate", body or json.dumps(ORDER | fields).encode(), {"Content-Type": "application/json"}
    )
    try:
        with urlopen(request) as response:
            return response.status, json.load(response)
    except HTTPError as error:
        return error.code, json.load(error)


def test_libretranslates_own_client_works(url):
    client = LibreTranslateAPI(url, ORDER["api_key"])
    assert url.startswith("http://127.0.0.1:")
    assert client.translate("一二\r\n\n三四", "zh", "en") == "two one\n\nfour three"
    assert client.languages()[1] == {"code": "zh", "name": "Chinese", "targets": ["en"]}
    assert json.load(urlopen(f"{url}/health")) == {"status": "ok"}


def test_a_list_and_an_unnamed_source(url):
    detected = [{"language": "zh", "confidence": 0}] * 2
    assert post(url, q=["一", ""], source="auto") == (
        200,
        {"translatedText": ["one", ""], "detectedLanguage": detected},
    )


def test_each_of_many_clients_gets_its_own_answer(url):
    lines = {"一二": "two one", "三": "three", "四五六": "six five four"}
    with ThreadPoolExecutor(32) as pool:
        answers = pool.map(lambda line: post(url, q=line)[1]["translatedText"], [*lines] * 50)
    assert list(answers) == [*lines.values()] * 50


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ({"api_key": None}, 403, "api_key"),
        ({"api_key": "sesame"}, 403, "api_key"),
        ({"q": None}, 400, "q: "),
        ({"target": "fr"}, 400, "zh to en"),
        ({"format": "pdf"}, 400, "format"),
        ({"format": "html"}, 400, "data.protect"),
        ({"body": b"[1"}, 400, "no JSON object"),
        ({"q": "a" * 100_001}, 413, "100,000 characters"),
        ({"q": "a" * 1_000_001}, 413, "1,000,000 bytes"),
    ],
)
def test_refusals(url, fields, status, message):
    code, answer = post(url, **fields)
    assert code == status
    assert message in answer["error"]


def test_a_port_in_use_is_a_message(url, stored):
    assert "another --port" in refused("serve", "--model", stored / "transformer", "--port", urlsplit(url).port)


def test_sigterm_lets_an_accepted_request_finish_and_no_text_is_logged(trained):
    with serving(trained) as server:
        assert post(server.url, q="<b class=a>一二</b><script>三</script>", format="html")[0] == 200
        body, connection = (
            json.dumps(ORDER | {"q": "一二\n" * 3000}).encode(),
            HTTPConnection(urlsplit(server.url).netloc),
        )
        connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
        urlopen(f"{server.url}/health").close()
        server.send_signal(signal.SIGTERM)
        assert json.load(connection.getresponse())["translatedText"] == "two one\n" * 3000
        assert server.stdout.read() == ""


def test_waiting_requests_make_one_batch_for_each_model_until_there_are_too_many():
    batches, release = [], threading.Event()

    def translator(source):
        def texts(lines, decoding):
            release.wait()
            batches.append(list(lines))
            return [source + line for line in batches[-1]]

        return SimpleNamespace(description=SimpleNamespace(source_lang=source, target_lang="en"), texts=texts)

    async def run():
        batcher = Batcher([translator("a"), translator("b")], Decoding(), workers=1)
        answers = asyncio.gather(*(batcher.translate((source, "en"), [str(n)]) for n, source in enumerate("aabab")))
        await asyncio.sleep(0)
        with pytest.raises(Overloaded):
            await batcher.translate(("a", "en"), ["x" * 999_700])
        release.set()
        return await answers

    assert asyncio.run(run()) == [["a0"], ["a1"], ["b2"], ["a3"], ["b4"]]
    assert batches == [["0"], ["1", "3"], ["2", "4"]]


@given(
    st.lists(st.sampled_from(["<p hidden>", "</p>", "a &amp; b", "&lt;i&gt;", "<!-- <b> -->", "<script>a<b</script>"]))
)
def test_html_comes_back_whole_from_a_translator_that_changes_nothing(parts):
    document = Html("".join(parts))
    assert document.rebuilt(iter(document.lines)) == "".join(parts)
    assert not any(part in document.lines[0] for part in ("script", "hidden", "&amp;"))


def test_the_page_asks_for_the_key_and_translates(url, page):
    page.goto(url)
    expect(page.get_by_label("Languages")).to_contain_text("Chinese → English")
    page.get_by_label("Text").fill("一二\n三四")
    expect(page.get_by_role("alert")).to_contain_text("api_key")
    page.get_by_label("API key").fill(ORDER["api_key"])
    expect(page.get_by_label("Translation")).to_have_text("two one\nfour three")
