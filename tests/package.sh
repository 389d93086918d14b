#!/usr/bin/env bash
# Builds the wheel and uses it outside the checkout: first in full, then installed without torch as the manual says.
set -euo pipefail
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/source"
cp -r pyproject.toml README.md s2s_cli "$work/source"
cd "$work"
"$root/.venv/bin/pip" wheel --quiet --no-deps --wheel-dir . ./source

# This environment borrows the libraries of .venv, but not its link to the checkout.
packages() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }
"$root/.venv/bin/python" -m venv --without-pip full
"$root/.venv/bin/pip" --python full install --quiet --no-deps ./*.whl
packages "$root/.venv" > "$(packages full)/libraries.pth"
full/bin/s2s --version
full/bin/s2s init --demo
full/bin/s2s train --config demo.yaml --set training.epochs=4
full/bin/s2s eval
full/bin/s2s report

"$root/.venv/bin/python" -m venv --without-pip light
"$root/.venv/bin/pip" --python light install --quiet --no-deps ./*.whl
# shellcheck disable=SC2046
"$root/.venv/bin/pip" --python light install --quiet --no-warn-conflicts \
    $(sed -n 's/^pip install loky/loky/p; s/^For the server, add `\([^`]*\)`.*/\1/p' "$root/docs/deploying.md")
test "$(echo 我是中国人 | light/bin/s2s translate)" = "I am Chinese"
light/bin/python -c 'import importlib.util as i, s2s_cli.server.app as a; assert not i.find_spec("torch"); a.files("s2s_cli.server").joinpath("page.html").read_bytes()'
