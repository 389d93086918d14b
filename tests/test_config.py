"""Reading configs, and the configs that the project ships."""

import pytest
from helpers import ROOT, refused

from s2s_cli.config.defaults import Workload, resolve
from s2s_cli.config.loading import dump_config, load_config
from s2s_cli.config.reference import reference
from s2s_cli.errors import UserError

WORK = Workload(pairs=30_000, tokens=400_000, vocabulary=3000, flops_per_second=2e11)
DATA = "data:\n  source_lang: de\n  target_lang: en\n  train: pairs.tsv\n"


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides):
        path = tmp_path / "configs" / "my.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, overrides)

    return load


def test_scientific_notation_is_a_number(load):
    assert load(DATA + "training: {learning_rate: 1e-3}").training.learning_rate == 0.001
    assert load(DATA, "training.learning_rate=1e-3").training.learning_rate == 0.001


def test_no_is_norwegian_also_after_saving_and_loading(load):
    text = DATA.replace("de", "no") + "model: {type: framework1, reverse_source: no}\ntraining: {time: 1.5m}"
    config = resolve(load(text), WORK)
    again = load(dump_config(config))
    assert config.data.source_lang == again.data.source_lang == "no"
    assert again.model.reverse_source is False
    assert (again.data, again.model, again.training) == (config.data, config.model, config.training)


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("5m", 300), ("1h30m", 5400), ("2.5 min", 150)])
def test_durations(load, text, seconds):
    assert load(DATA, f"training.time={text}").training.time == seconds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "training: {learnig_rate: 1}", r"training\.learnig_rate.*training\.learning_rate"),
        (DATA + "model: {epochs: 3}", r"model\.epochs.*training\.epochs"),
        (DATA + "modle: {type: framework1}", "modle.*nearest valid key is model"),
        (DATA.replace("source_lang", "src_lang"), r"data\.src_lang.*data\.source_lang"),
        (DATA + "  valid: {sorce: a, target: b}", r"data\.valid\.sorce.*data\.valid\.source"),
        (DATA + "training:\n  seed: 1\n  seed: 2", r"line 7: training\.seed is given twice"),
        (DATA + "model: {type: framework3}", r"model\.type.*'framework1'"),
        (DATA + "model: {layers: 0}", r"model\.layers.*greater than 0"),
        (DATA + "model: {context_size: 5}", "needs context: projected"),
        (DATA + "model: framework1", "model must hold keys and values"),
        (DATA + "training: {time: 5}", r"training\.time.*Give a unit"),
        (DATA + "training: {learning_rate: nan}", r"training\.learning_rate"),
        (DATA + "  valid: {source: a}", r"data\.valid.*source and target"),
        (DATA + "  valid: {path: a, columns: {source: a}}", "must name source and target"),
        (DATA + "  valid: {path: a, weight: 2}", "only a training corpus"),
        (DATA + "tokenizer: {joint: true, source: {type: char}}", "joint vocabulary has no settings by side"),
        ("model: {type: framework1}", "data is required"),
        ("", "not a config"),
        ("data: [", "not valid YAML"),
        ("data: &a [*a]", "contains itself"),
    ],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(load, encoding):
    assert load((DATA + "training:\n").replace("\n", "\r\n").encode(encoding)) == load(DATA)


def test_paths_in_the_file_follow_the_file_from_any_directory(load, tmp_path, monkeypatch):
    config = load(DATA + "  root: ../corpus")
    monkeypatch.chdir("/")
    assert config == load(DATA + "  root: ../corpus")
    assert config.data.locate(config.data.train[0].path) == str(tmp_path / "corpus" / "pairs.tsv")


def test_paths_in_set_follow_the_current_directory(load, tmp_path):
    data = load(DATA, "data.root=here", "data.valid={source: a, target: b}", "data.test=[c]").data
    names = [data.train[0].path, data.valid[0].source, data.test[0].path]
    assert list(map(data.locate, names)) == [str(tmp_path / name) for name in ("here/pairs.tsv", "a", "c")]


def test_a_mistake_ends_the_command_with_a_short_message():
    assert (
        refused("train", "--config", "missing.yaml") == "Error: Cannot read missing.yaml: No such file or directory.\n"
    )
    assert "KEY=VALUE" in refused("train", "--config", ROOT / "configs/demo.yaml", "--set", "seed")


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_configs_survive_saving(path, load):
    config = resolve(load_config(path), WORK)
    again = load(dump_config(config))
    assert (again.model, again.training) == (config.model, config.training)
    assert all(again.tokenizer.side(side) == config.tokenizer.side(side) for side in ("source", "target"))


def test_the_reference_is_current():
    assert (ROOT / "docs/config.md").read_text(encoding="utf-8") == "\n".join(reference()), "run: make reference"
