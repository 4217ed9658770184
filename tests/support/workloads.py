"""Invented workloads in Chinese and English, whose true accuracy and cost at each level are known."""

from dataclasses import dataclass

import numpy as np

from dsh_notebook.lab.sweeps import Run, Sweep
from dsh_notebook.lab.tasks.dataset import Task

LEVELS = ("low", "high", "max")

# Which kinds are hard is drawn anew for each workload, so the shipped router cannot know it.
KINDS = [
    ("Convert {n} {thing} readings to metric units", "把 {n} 条{thing}读数换算成公制单位"),
    ("Which quarter does invoice {n} for the {thing} belong to?", "{thing}的第 {n} 号发票属于哪个季度？"),
    ("Prove that the {thing} schedule with {n} slots is optimal", "证明有 {n} 个时段的{thing}排班是最优的"),
    ("Is review {n} of the {thing} positive or negative?", "关于{thing}的第 {n} 条评论是好评还是差评？"),
    ("Count the ways to stack {n} {thing} crates", "{n} 箱{thing}一共有多少种堆法"),
    ("Write a query for the top {n} {thing} orders", "写一条查询，列出前 {n} 个{thing}订单"),
    ("Find why the {thing} job crashes after {n} steps", "{thing}任务跑到第 {n} 步就崩溃，找出原因"),
    ("Give the dose of {thing} for a patient of {n} kg", "体重 {n} 公斤的病人该用多少{thing}"),
    ("Translate clause {n} of the {thing} contract", "翻译{thing}合同的第 {n} 条"),
    ("Reconcile the {thing} ledger with its {n} receipts", "核对{thing}账本和 {n} 张收据"),
]
THINGS = [
    ("pump", "copper", "tea", "freight", "laser", "wheat", "battery", "ferry", "cotton", "turbine"),
    ("水泵", "铜材", "茶叶", "货运", "激光", "小麦", "电池", "渡轮", "棉花", "涡轮"),
]
ASIDES = [
    ("", "Thanks.", "It is for Monday's meeting.", "Keep it short.", "My colleague asked me, and I forgot."),
    ("", "谢谢。", "周一开会要用。", "简短一点。", "同事问我的，我忘了。"),
]


@dataclass
class Workload:
    """`chance` of a right answer and mean `cost` have a row for each text and a column for each level."""

    texts: list[str]
    chance: np.ndarray
    cost: np.ndarray

    def sweep(self, seed=0):
        """One noisy run of each task at each level."""
        generator = np.random.default_rng(seed)
        right = generator.random(self.chance.shape) < self.chance
        cost = self.cost * generator.lognormal(-0.08, 0.4, self.cost.shape)
        runs = [
            Run(task, LEVELS[rank], bool(right[task, rank]), float(cost[task, rank]), "")
            for task, rank in np.ndindex(right.shape)
        ]
        return Sweep(map(Task, self.texts), runs, repeats=1, model="invented", unit="tokens", scripted=False)

    def part(self, rows):
        return Workload(self.texts[rows], self.chance[rows], self.cost[rows])


def _texts(kinds, generator):
    texts = []
    for kind in kinds:
        language = generator.integers(2)
        before, after = generator.choice(ASIDES[language], 2, replace=False)
        words = {"n": generator.integers(2, 5000), "thing": generator.choice(THINGS[language])}
        texts.append(f"{before} {KINDS[kind][language].format(**words)} {after}".strip())
    return texts


def mixed(size, seed, *, enough=0.95, too_little=0.25):
    """Each kind of task needs a level. It is right `enough` of the time from there up."""
    generator = np.random.default_rng(seed)
    needs = generator.permutation([0, 0, 0, 0, 0, 1, 1, 1, 2, 2])
    lengths = generator.uniform(0.5, 2, len(KINDS))
    kinds = generator.integers(len(KINDS), size=size)
    chance = np.where(np.arange(len(LEVELS)) >= needs[kinds, None], enough, too_little)
    return Workload(_texts(kinds, generator), chance, lengths[kinds, None] * [300, 900, 2000])


def noise(size, seed):
    """Every task is right 70% of the time at every level."""
    generator = np.random.default_rng(seed)
    texts = _texts(generator.integers(len(KINDS), size=size), generator)
    return Workload(texts, np.full((size, len(LEVELS)), 0.7), np.tile([300.0, 900, 2000], (size, 1)))
