"""Keyword groups. `Router(keywords={group: words})` replaces the groups that it names."""

from types import MappingProxyType

GROUP_WEIGHTS = MappingProxyType(
    dict.fromkeys(
        ("planning", "algorithms", "concurrency", "security", "debugging", "proofs", "hard"), "hard_weight"
    )
    | dict.fromkeys(("coding", "tests", "documentation", "analysis"), "routine_weight")
    | dict.fromkeys(("small edit", "one-liner", "question"), "easy_weight")
)
"""The weight that each group counts towards. `hard` is empty, and is there for a user's own words."""

_WORDS = {
    "planning": "plan,architect,decompose,规划,架构,拆解",
    "algorithms": "algorithm,算法",
    "concurrency": "deadlock,concurren,race condition,死锁,并发",
    "security": "security,vulnerab,安全,漏洞",
    "debugging": "debug,crash,调试,排查,报错",
    "proofs": "prove,derive,证明,推导",
    "hard": "",
    "coding": "function,implement,refactor,函数,实现,重构",
    "tests": "test,测试",
    "documentation": "document,文档",
    "analysis": "analy,分析",
    "small edit": "rename,typo,重命名,错别字",
    "one-liner": "hello world,print,打印",
    "question": "what is,是什么",
}
KEYWORDS = MappingProxyType({group: tuple(filter(None, words.split(","))) for group, words in _WORDS.items()})
