"""Prompts written for these tests."""

from passband.contamination import find_leaks
from passband.recipe import Matching
from passband.types import Origin, Prompt, Suite

FERRY = (
    "A ferry carries 46 passengers and 13 bicycles across the fjord on each crossing. A passenger pays $8 and a "
    "bicycle costs $3. How much does Captain Ingrid collect in 7 crossings?"
)
FERRY_REWORDED = (
    "Captain Ingrid charges $8 for every passenger and $3 for every bicycle on her ferry. Each trip over the "
    "fjord takes 46 passengers along with 13 bicycles. What are her takings after 7 trips?"
)
FERRY_IN = {
    "de": "Eine Fähre bringt bei jeder Überfahrt 46 Passagiere und 13 Fahrräder über den Fjord. Ein Passagier "
    "zahlt 8 $ und ein Fahrrad kostet 3 $. Wie viel nimmt Kapitänin Ingrid bei 7 Überfahrten ein?",
    "ru": "Паром перевозит через фьорд 46 пассажиров и 13 велосипедов за рейс. Пассажир платит 8 $, а провоз "
    "велосипеда стоит 3 $. Сколько соберёт капитан Ингрид за 7 рейсов?",
    "zh": "一艘渡轮每次横渡峡湾都运送 46 名乘客和 13 辆自行车。每名乘客付 8 美元，每辆自行车的费用是 3 美元。"
    "英格丽德船长 7 次航行能收到多少钱？",
}
ENZYME = (
    "Which enzyme unwinds the double helix ahead of the replication fork, so that each strand can serve as a "
    "template?\nA) Ligase\nB) Helicase\nC) Primase\nD) Telomerase"
)
VOWELS = '''def count_vowel_runs(word: str) -> int:
    """Return how many maximal runs of consecutive vowels the word contains, ignoring case.
    The letter y counts as a vowel only at the end of the word.
    >>> count_vowel_runs("queueing")
    1
    """
'''
VOWELS_REWRITTEN = """function vowelGroups(text) {
    /* Counts the maximal groups of consecutive vowels that a word contains, without regard to case.
       Treat the letter y as a vowel only when it ends the word.
       vowelGroups("beautiful") // 3
    */
    let groups = 0;
}"""

CLEAN = [
    "A florist ties 96 tulips into bunches of 8 and sells each bunch for $5. How much does she earn?",
    "A ferry leaves the harbour every 25 minutes from 6 am. When does the ninth ferry leave?",
    "Ingrid reads 14 pages a day. How many days does she need for a novel of 322 pages?",
    "Find the remainder when $7^{2024}$ is divided by 13.",
    "Which organelle makes most of a cell's ATP?\nA) Ribosome\nB) Mitochondrion\nC) Lysosome\nD) Nucleus",
    "Which enzyme joins the fragments of the lagging strand?\nA) Ligase\nB) Amylase\nC) Pepsin\nD) Lipase",
    "Who composed the opera The Magic Flute?",
    'def count_words(line: str) -> int:\n    """Return how many words the line contains."""\n',
    "A tank holds 460 litres and loses 13 litres an hour. How much is left after 8 hours?",
    "Ein Bäcker backt 8 Bleche mit je 13 Brezeln. Wie viele Brezeln hat er am Ende gebacken?",
]

CHINESE = [
    "果园里有苹果树 128 棵，梨树比苹果树少 35 棵，桃树是梨树的 2 倍。果园里一共有多少棵果树？",
    "一列火车从甲城开往乙城，每小时行驶 85 千米，6 小时后距离乙城还有 47 千米。甲乙两城相距多少千米？",
    "《红楼梦》中寄居在贾府、体弱多病、住在潇湘馆的女主人公叫什么名字？",
]
CHINESE_REWORDED = [
    "某果园种了 128 棵苹果树，梨树的棵数比苹果树少 35 棵，而桃树的棵数是梨树的两倍，求三种果树的总数。",
    "火车以每小时 85 千米的速度由甲城驶向乙城，开了 6 小时，离乙城还剩 47 千米。求两城之间的距离。",
    "在小说《红楼梦》里，哪位体弱多病的女主人公寄居于贾府，并住在潇湘馆？",
]
CHINESE_CLEAN = [
    "学校图书馆有故事书 240 本，科技书比故事书多 56 本。两种书一共有多少本？",
    "一辆汽车每小时行驶 60 千米，行驶 300 千米需要多少小时？",
    "《西游记》中大闹天宫的主人公叫什么名字？",
    "果园里的工人上午摘了 18 筐橘子，每筐重 25 千克。一共摘了多少千克？",
    "一个长方形的长是 12 厘米，宽是 7 厘米。它的面积是多少平方厘米？",
    "小华有 35 元，买文具用去 6 元，还剩多少元？",
    "光合作用主要在植物细胞的哪个结构中进行？",
    "甲乙两人同时从两地相向而行，甲每分钟走 70 米，乙每分钟走 55 米，8 分钟后相遇。两地相距多少米？",
    "已知等差数列的首项为 3，公差为 4，求第 20 项。",
    "《三国演义》中草船借箭的是谁？",
]


def prompts(*rows, source="pool"):
    """Each row is a prompt, or a prompt and its gold."""
    pairs = [row if isinstance(row, tuple) else (row, "") for row in rows]
    return [Prompt(f"{source}-{at}", text, gold, source) for at, (text, gold) in enumerate(pairs)]


def suite(*rows, name="suite"):
    return Suite(Origin(name, None, len(rows), "", {}), prompts(*rows, source=name))


def leaks(pool, items, **settings):
    return find_leaks(prompts(*pool), [suite(*items)], Matching(**settings))


class Letters:
    """A stand-in encoder that counts what it is asked for."""

    def __init__(self, revision=None):
        self.revision, self.seen = revision, []

    def encode(self, texts):
        self.seen += texts
        return [[text.lower().count(letter) for letter in "bcdfgjkmpvwxyz"] for text in texts]
