# German to English image captions: Multi30k (Elliott et al. 2016), for research and education.
# Sizes, dropout and batches follow from the corpus and the time, so raising `time` is all the tuning it needs.
data:
  source_lang: de
  target_lang: en
  root: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw
  train:
    source: train.de.gz
    target: train.en.gz
    source_sha256: 726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6
    target_sha256: d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f
  valid:
    source: val.de.gz
    target: val.en.gz
    source_sha256: f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a
    target_sha256: 14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28
  test:
    source: test_2016_flickr.de.gz
    target: test_2016_flickr.en.gz
    source_sha256: 9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8
    target_sha256: 611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9
model:
  type: transformer  # or framework1, framework2, attention
training:
  time: 5m
