"""`s2s translate`, and the model folder that it reads."""

import errno
import json
import os
import select
import shutil
import subprocess
import threading
from pathlib import Path

import onnx
import pytest
from helpers import ROOT, S2S, ok, process, refused, snapshot

from s2s_cli.decoding.onnx_engine import OnnxEngine


@pytest.fixture
def model(trained):
    """A copy of the model folder alone, far from its run, data and config."""
    return Path(shutil.copytree(trained / "model", "moved"))


def translate(model, text, *options):
    return ok("translate", "--model", model, *options, stdin=text).out


def test_one_line_out_for_each_line_in(model):
    assert translate(model, "一二\n\n \n三四") == "two one\n\n\nfour three\n"
    assert translate(model, "") == ""
    assert translate(model, "一\u2028二\u0085三\x0c四\r五\n").count("\n") == 1


def test_many_lines_keep_their_order_and_their_translations(model):
    lines = ["一二三", "四", "", "五六" * 60, "六五"]
    assert translate(model, "\n".join(lines * 400)) == "".join(translate(model, line + "\n") for line in lines) * 400


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_give_the_same_translations(model, encoding):
    assert translate(model, "一二\r\n三四\r\n".encode(encoding)) == "two one\nfour three\n"


def test_other_encodings_are_refused_unless_named(model):
    text = b"a\n" + "一二\n".encode("gb18030") + "三四\n".encode("gb18030")
    message = refused("translate", "--model", model, stdin=text)
    assert "standard input, line 2" in message
    assert "--encoding" in message
    assert translate(model, text, "--encoding", "gb18030").endswith("\ntwo one\nfour three\n")
    assert "Unknown encoding" in refused("translate", "--model", model, "--encoding", "base64")


def test_strange_lines_are_ordinary_text(model):
    lines = translate(model, f"Zoë 🦊\n<END> <START>\n{'一 ' * 1500}\n").splitlines()
    assert len(lines) == 3
    assert lines.pop(1) == "<END> <START>"
    assert all(line.replace(" ", "").isalpha() and line.isascii() for line in lines)


def test_a_huge_line_is_refused_by_naming_the_limit(model):
    assert "limit of 100,000 characters" in refused("translate", "--model", model, stdin=b"a" * 100_000_000)


def test_a_line_in_an_open_pipe_is_answered_and_a_closed_reader_is_no_traceback(model):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*S2S, "translate", "--model", model], env=os.environ | {"LC_ALL": "C"}, **pipes) as child:
        child.stdin.write("一二\n".encode())
        child.stdin.flush()
        assert select.select([child.stdout], [], [], 60)[0]
        assert child.stdout.readline() == b"two one\n"
        child.stdout.close()
        child.stdin.write("三四\n".encode())
        child.stdin.close()
        assert child.stderr.read() == b""


@pytest.mark.parametrize("command", ["--help", "translate", "eval"])
def test_torch_stays_unimported(trained, command):
    environment = os.environ | {"S2S_MODEL": str(trained), "PYTHONPROFILEIMPORTTIME": "1"}
    result = process(command, input="一\n".encode(), env=environment)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.decode().splitlines()}
    assert result.returncode == 0
    assert "typer" in imported
    assert "torch" not in imported


def test_a_model_folder_holds_no_local_path(trained):
    for content in snapshot(trained / "model").values():
        assert not any(part.encode() in content for part in (str(trained.parent), str(ROOT), "site-packages"))


@pytest.mark.parametrize("name", ["model.json", "target.spm", "weights.safetensors", "decoder.int8.v3.onnx"])
def test_a_truncated_file_is_refused_by_name(model, name):
    content = (model / name).read_bytes()
    (model / name).write_bytes(content[: len(content) // 2])
    assert name in refused("translate", "--model", model)


@pytest.mark.parametrize("name", ["target.spm", "weights.safetensors", "encoder.int8.v3.onnx"])
def test_another_runs_file_is_refused_by_name(model, name, stored):
    shutil.copy(stored / "framework1/model" / name, model)
    assert name in refused("translate", "--model", model)


@pytest.mark.parametrize("name", ["model.json", "target.spm", "weights.safetensors", "encoder.int8.v3.onnx"])
def test_a_link_out_of_the_folder_is_not_followed(model, name):
    (model / name).symlink_to((model / name).rename("outside").resolve())
    assert f"{name} is no plain file inside" in refused("translate", "--model", model)


def test_a_description_cannot_name_a_file_outside_the_folder(model):
    (model / "target.spm").rename("target.spm")
    (model / "model.json").write_text((model / "model.json").read_text().replace("target.spm", "../target.spm"))
    assert "no plain file inside" in refused("translate", "--model", model)


@pytest.mark.parametrize("location", ["secret", "../secret", "../../secret", "{cwd}/secret"])
def test_a_graph_cannot_take_a_tensor_from_a_file(stored, location):
    model = Path(shutil.copytree(stored / "framework1/model", "model"))
    graph = onnx.load(model / "decoder.int8.v3.onnx", load_external_data=False)
    bias = next(tensor for tensor in graph.graph.initializer if tensor.name == "model.output_bias")
    Path("secret").write_bytes(bytes(4 * bias.dims[0]))
    bias.external_data[0].value = location.format(cwd=Path.cwd())
    (model / "decoder.int8.v3.onnx").write_bytes(graph.SerializeToString())
    assert "decoder.int8.v3.onnx" in refused("translate", "--model", model, stdin="一")


def test_a_model_whose_graphs_cannot_be_saved_translates(monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.EROFS, "Read-only file system")

    model = Path(shutil.copytree(ROOT / "tests/stored/format1/framework1/model", "model"))
    monkeypatch.setattr(os, "fsync", refuse)
    assert translate(model, "一二\n") == "two one\n"


def test_a_model_from_a_later_release_asks_for_an_upgrade(model):
    description = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(description | {"format": 99, "novelty": 1}))
    assert "Upgrade s2s" in refused("translate", "--model", model)


def test_int8_is_the_default_and_scores_nearly_as_fp32_does(model):
    default, int8, fp32 = (
        json.loads(translate(model, "一二三\n", "--json", *options))
        for options in ([], ["--precision", "int8"], ["--precision", "fp32"])
    )
    assert default == int8 != fp32
    assert int8["translation"] == fp32["translation"]
    assert int8["score"] == pytest.approx(fp32["score"], abs=0.02)
    assert "only on a CPU" in refused("translate", "--model", model, "--precision", "int8", "--device", "cuda")


@pytest.mark.parametrize(("options", "cores", "threads"), [([], 3, 3), ([], 1, 1), (["--threads", 2], 5, 2)])
def test_translation_takes_the_allowed_cores_or_the_threads_given(stored, monkeypatch, options, cores, threads):
    start, seen, all_busy = OnnxEngine.start, set(), threading.Barrier(threads, timeout=60)

    def start_together(engine, source):
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            all_busy.wait()
        return start(engine, source)

    monkeypatch.setattr("loky.cpu_count", lambda: cores)
    monkeypatch.setattr(OnnxEngine, "start", start_together)
    assert translate(stored / "framework1", "一二三\n" * 5000, *options) == "three two one\n" * 5000
    assert len(seen) == threads
