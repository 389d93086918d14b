"""How each peer is told to train the benchmark's models, on text that is tokenised already."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import BATCH_TOKENS, PEER_PYTHON, TRANSFORMER, VOCABULARY

from s2s_cli.cores import allowed_cores

LAYERS, WIDTH = TRANSFORMER["model.layers"], TRANSFORMER["model.hidden_size"]
HEADS, FEED_FORWARD = TRANSFORMER["model.heads"], TRANSFORMER["model.feed_forward_size"]
ATTENTION_WIDTH, FRAMEWORK1_WIDTH = 256, 384
REPORT_STEPS = 5


class Trainer(NamedTuple):
    name: str
    command: list[object]
    speed: str  # a pattern whose group is target tokens a second, or sentences a second
    counts_sentences: bool = False


def peers(architecture: str, bf16: bool, folder: Path) -> Iterator[Trainer]:
    """`folder` holds {train,valid}.{src,tgt} and vocabulary.txt."""
    for precision in ("bf16", "mixed") if bf16 else ("fp32",):
        file = folder / f"eole-{architecture}-{precision}.yaml"
        file.write_text(json.dumps(eole_config(eole_model(architecture), precision, folder)))
        yield Trainer(f"eole {precision}", [*EOLE, "train", "--config", file], EOLE_SPEED)
    if architecture != "framework1":  # the other peers attend at every step, and are slower
        yield marian(architecture, folder)
        yield _joey(architecture, folder)
    if architecture == "transformer":  # Sockeye has no RNN
        yield _sockeye(folder)


EOLE = [PEER_PYTHON, "-m", "eole.bin.main"]
EOLE_SPEED = r"/ *(\d+) tok/s"


def eole_model(architecture: str) -> dict[str, object]:
    if architecture == "transformer":
        sizes = {"layers": LAYERS, "hidden_size": WIDTH, "heads": HEADS, "transformer_ff": FEED_FORWARD}
        return {"architecture": "transformer", **sizes, "embeddings": {"word_vec_size": WIDTH}}
    # Its two encoder directions share one width. At 304 a token meets as many weights as in ours.
    # Its decoder fails without attention, so the nearest to framework 1 has the cheapest kind, outside the loop.
    attends = architecture == "attention"
    width, attention = (304, "mlp") if attends else (FRAMEWORK1_WIDTH, "dot")
    sizes = {"layers": 1, "hidden_size": width, "rnn_type": "GRU"}
    return {
        "hidden_size": width,
        "input_feed": int(attends),
        "encoder": {"encoder_type": "brnn" if attends else "rnn", **sizes},
        "decoder": {"decoder_type": "rnn", "global_attention": attention, **sizes},
        "embeddings": {"word_vec_size": width, "position_encoding_type": None},
    }


def eole_config(model: dict[str, object], precision: str, folder: Path, **training: object) -> dict[str, object]:
    return {
        "data": {"train": {"path_src": str(folder / "train.src"), "path_tgt": str(folder / "train.tgt")}},
        "src_vocab": str(folder / "vocabulary.txt"),
        "share_vocab": True,
        "seed": 1,
        "report_every": REPORT_STEPS,
        "model": {**model, "share_embeddings": True, "share_decoder_embeddings": True},
        "training": {
            "model_path": str(folder / "eole"),
            "compute_dtype": "fp32" if precision == "fp32" else "bf16",
            "use_amp": precision != "bf16",
            "self_attn_backend": "pytorch",
            "log_attention_entropy": False,
            "num_workers": 0,
            "bucket_size": 29_000,
            "batch_type": "tokens",
            "batch_size": BATCH_TOKENS,
            "normalization": "tokens",
            "optim": "adam",
            "adam_beta2": 0.98,
            "learning_rate": 0.001,
            "param_init_method": "xavier_uniform",
            "dropout": [0.1],
            "attention_dropout": [0.0],
            "label_smoothing": 0.1,
            **training,
        },
    }


def marian(architecture: str, folder: Path, batch_tokens: int = BATCH_TOKENS) -> Trainer:
    shape = {
        "transformer": f"--type transformer --enc-depth {LAYERS} --dec-depth {LAYERS} --dim-emb {WIDTH} "
        f"--transformer-heads {HEADS} --transformer-dim-ffn {FEED_FORWARD} --transformer-ffn-activation relu "
        "--transformer-dropout 0.1",
        "attention": f"--type s2s --dim-emb {ATTENTION_WIDTH} --dim-rnn {ATTENTION_WIDTH}",
    }[architecture]
    options = (
        f"{shape} --train-sets train.src train.tgt --vocabs marian.yml marian.yml --dim-vocabs {VOCABULARY} "
        f"{VOCABULARY} --tied-embeddings-all --cpu-threads {allowed_cores()} --mini-batch-words {batch_tokens} "
        "--maxi-batch 100 --max-length 200 --cost-type ce-mean-words --label-smoothing 0.1 --no-reload "
        f"--disp-freq {REPORT_STEPS}u"
    )
    tokens = ["</s>", "<unk>", *(folder / "vocabulary.txt").read_text(encoding="utf-8").split()]
    entries = (f"{json.dumps(token, ensure_ascii=False)}: {number}\n" for number, token in enumerate(tokens))
    (folder / "marian.yml").write_text("".join(entries), encoding="utf-8")
    script = "import sys, pymarian; pymarian.Trainer(sys.argv[1]).train()"
    return Trainer("marian", [PEER_PYTHON, "-c", script, options], r"([\d.]+) words/s")


def _sockeye(folder: Path) -> Trainer:
    options = (
        "-s train.src -t train.tgt -vs valid.src -vt valid.tgt -o sockeye --overwrite-output --use-cpu --shared-vocab "
        f"--num-layers {LAYERS} --transformer-model-size {WIDTH} --transformer-attention-heads {HEADS} "
        f"--transformer-feed-forward-num-hidden {FEED_FORWARD} --transformer-dropout-attention 0 "
        f"--transformer-dropout-act 0 --batch-type word --batch-size {BATCH_TOKENS} --bucket-width 4 "
        "--max-updates 10000 --decode-and-evaluate 0"
    )
    script = f"from sockeye import constants, train; constants.MEASURE_SPEED_EVERY = {REPORT_STEPS}; train.main()"
    return Trainer("sockeye", [PEER_PYTHON, "-c", script, *options.split()], r"s/sec=([\d.]+)", counts_sentences=True)


def _joey(architecture: str, folder: Path) -> Trainer:
    if architecture == "transformer":
        stack = {"type": "transformer", "num_layers": LAYERS, "num_heads": HEADS, "hidden_size": WIDTH}
        stack |= {"ff_size": FEED_FORWARD, "layer_norm": "pre", "embeddings": {"embedding_dim": WIDTH, "scale": True}}
    else:
        stack = {"type": "recurrent", "rnn_type": "gru", "num_layers": 1, "hidden_size": ATTENTION_WIDTH}
        stack |= {"embeddings": {"embedding_dim": ATTENTION_WIDTH}}
    side = {"level": "word", "voc_file": "vocabulary.txt", "lowercase": False}
    config = {
        "name": "joey",
        "model_dir": "joey",
        "use_cuda": False,
        "data": {
            "train": "train",
            "dev": "valid",
            "dataset_type": "plain",
            "src": {"lang": "src", **side},
            "trg": {"lang": "tgt", **side},
        },
        "testing": {},
        "training": {
            "optimizer": "adam",
            "scheduling": "noam",
            "learning_rate_min": 0,
            "batch_type": "token",
            "batch_size": BATCH_TOKENS,
            "label_smoothing": 0.1,
            "logging_freq": REPORT_STEPS,
            "overwrite": True,
        },
        "model": {"tied_embeddings": True, "tied_softmax": True, "encoder": stack, "decoder": stack},
    }
    (folder / f"joey-{architecture}.yaml").write_text(json.dumps(config))
    command = [PEER_PYTHON, "-m", "joeynmt", "train", f"joey-{architecture}.yaml"]
    return Trainer("joey", command, r"Tokens per Sec: *(\d+)")
