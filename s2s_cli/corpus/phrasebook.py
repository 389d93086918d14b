"""Generates the demo's corpus: a synthetic Chinese-English phrasebook.

Time and place come before the verb in Chinese and after it in English. Tense, agreement and plurals are
marked in English alone, and numbers and dates are written differently. `make phrasebook` rewrites data/.
"""

import random
from collections.abc import Callable
from pathlib import Path

from s2s_cli.storage.atomic import write_atomically

Phrase = tuple[str, str]  # Chinese, English

TRAIN_PAIRS = 6000
HELD_OUT_PAIRS = 200


def _table(rows: str) -> list[list[str]]:
    return [row.strip().split("/") for row in rows.split(",")]


PEOPLE = _table(  # Chinese, English, its form of "to be"
    """我/I/am, 你/you/are, 他/he/is, 她/she/is, 我们/we/are, 他们/they/are, 老师/the teacher/is,
    医生/the doctor/is, 我的朋友/my friend/is, 我妈妈/my mother/is, 孩子们/the children/are"""
)
NATIONALITIES = _table("中国人/Chinese, 法国人/French, 德国人/German, 美国人/American, 日本人/Japanese")
SUBJECTS = _table(
    """机器学习/machine learning, 机器翻译/machine translation, 深度学习/deep learning, 数学/mathematics,
    历史/history, 音乐/music, 中文/Chinese, 英语/English"""
)
PLACES = _table(
    """在家/at home, 在学校/at school, 在北京/in Beijing, 在上海/in Shanghai, 在公园/in the park,
    在图书馆/in the library"""
)
TIMES = _table(
    """昨天/yesterday/past, 上个星期/last week/past, 去年/last year/past, 每天/every day/present,
    每个星期/every week/present, 明天/tomorrow/future, 下个星期/next week/future, 明年/next year/future"""
)
ACTIVITIES = _table(  # Chinese, then English plain, third person and past
    """工作/work/works/worked, 跑步/run/runs/ran, 唱歌/sing/sings/sang, 喝茶/drink tea/drinks tea/drank tea,
    写信/write letters/writes letters/wrote letters, 吃午饭/eat lunch/eats lunch/ate lunch,
    学中文/study Chinese/studies Chinese/studied Chinese"""
)
DEALINGS = _table("买/buy/buys/bought, 卖/sell/sells/sold, 画/draw/draws/drew")
THINGS = _table(  # measure word, Chinese, singular, plural
    """本/书/book/books, 个/苹果/apple/apples, 只/猫/cat/cats, 把/刀/knife/knives, 个/盒子/box/boxes,
    辆/车/car/cars, 只/老鼠/mouse/mice, 块/手表/watch/watches"""
)
NUMBERS = _table("一/one, 两/two, 三/three, 四/four, 五/five, 六/six, 七/seven, 八/eight, 九/nine, 十/ten")
MONTHS = _table("January, February, March, April, May, June, July, August, September, October, November, December")


def _numeral(number: int) -> str:
    """1 to 99 in Chinese characters."""
    digits = ["", *"一二三四五六七八九"]
    tens, ones = divmod(number, 10)
    return (digits[tens] if tens > 1 else "") + ("十" if tens else "") + digits[ones]


def _conjugate(forms: list[str], be: str, tense: str) -> str:
    plain, third_person, past = forms
    return {"past": past, "future": f"will {plain}", "present": third_person if be == "is" else plain}[tense]


def _counted(rng: random.Random) -> Phrase:
    (count, number), (measure, thing, singular, plural) = rng.choice(NUMBERS), rng.choice(THINGS)
    return count + measure + thing, f"{number} {singular if number == 'one' else plural}"


def _date(rng: random.Random) -> Phrase:
    month, day = rng.randint(1, 12), rng.randint(1, 28)
    return f"{_numeral(month)}月{_numeral(day)}日", f"{MONTHS[month - 1][0]} {day}"


def _nationality(rng: random.Random) -> Phrase:
    (who, person, be), (nation, adjective) = rng.choice(PEOPLE), rng.choice(NATIONALITIES)
    return rng.choice(
        [
            (f"{who}不是{nation}", f"{person} {be} not {adjective}"),
            (f"{who}是{nation}吗", f"{be} {person} {adjective}"),
            (f"{who}是{nation}", f"{person} {be} {adjective}"),
        ]
    )


def _liking(rng: random.Random) -> Phrase:
    (who, person, be), (topic, subject) = rng.choice(PEOPLE), rng.choice(SUBJECTS)
    do, like = ("does", "likes") if be == "is" else ("do", "like")
    return rng.choice(
        [
            (f"{who}不喜欢{topic}", f"{person} {do} not like {subject}"),
            (f"{who}喜欢{topic}吗", f"{do} {person} like {subject}"),
            (f"{who}喜欢{topic}", f"{person} {like} {subject}"),
        ]
    )


def _activity(rng: random.Random) -> Phrase:
    (who, person, be), (when, time, tense) = rng.choice(PEOPLE), rng.choice(TIMES)
    (where, place), (action, *forms) = rng.choice(PLACES), rng.choice(ACTIVITIES)
    return f"{who}{when}{where}{action}", f"{person} {_conjugate(forms, be, tense)} {place} {time}"


def _dealing(rng: random.Random) -> Phrase:
    (who, person, be), (when, time, tense) = rng.choice(PEOPLE), rng.choice(TIMES)
    (action, *forms), (what, things) = rng.choice(DEALINGS), _counted(rng)
    verb = {"past": f"{action}了", "present": action, "future": f"要{action}"}[tense]
    return f"{who}{when}{verb}{what}", f"{person} {_conjugate(forms, be, tense)} {things} {time}"


def _possession(rng: random.Random) -> Phrase:
    (who, person, be), (what, things) = rng.choice(PEOPLE), _counted(rng)
    return f"{who}有{what}", f"{person} {'has' if be == 'is' else 'have'} {things}"


def _appointment(rng: random.Random) -> Phrase:
    (who, person, _), (when, date) = rng.choice(PEOPLE), _date(rng)
    (where, place), (action, plain, *_) = rng.choice(PLACES), rng.choice(ACTIVITIES)
    return f"{who}{when}要{where}{action}", f"{person} will {plain} {place} on {date}"


PATTERNS: list[Callable[[random.Random], Phrase]] = [
    _nationality, _liking, _activity, _dealing, _possession, _appointment, _counted, _date,
]  # fmt: skip


def generate(seed: int = 1) -> dict[str, list[Phrase]]:
    """The train, valid and test sets. No sentence is in two of them."""
    rng = random.Random(seed)
    taught: list[Phrase] = [
        ("我是中国人", "I am Chinese"),
        *((topic, subject) for topic, subject in SUBJECTS),
    ]
    pairs = dict(taught)
    while len(pairs) < TRAIN_PAIRS + 2 * HELD_OUT_PAIRS:
        chinese, english = rng.choice(PATTERNS)(rng)
        pairs[chinese] = english
    rest = list(pairs.items())[len(taught) :]
    rng.shuffle(rest)
    return {
        # A lone term is a rare kind of sentence, so it is repeated, as a phrasebook would drill it.
        "train": taught * 8 + rest[2 * HELD_OUT_PAIRS :],
        "valid": rest[:HELD_OUT_PAIRS],
        "test": rest[HELD_OUT_PAIRS : 2 * HELD_OUT_PAIRS],
    }


def write_phrasebook(folder: Path) -> None:
    for name, pairs in generate().items():
        write_atomically(folder / f"{name}.tsv", "".join(f"{chinese}\t{english}\n" for chinese, english in pairs))
