"""The shipped keyword groups, and finding them. `Router(keywords={group: words})` replaces a group.

A keyword is a literal word or phrase in any case. English matches whole words with their usual
endings; Simplified Chinese also matches Traditional, so only Taiwan's own terms are listed twice.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

from ..text.language import tr_noop
from .prose import fold, tokenize

OWN_GROUP = "hard"
"""Empty as shipped. A word that a user puts here marks a request as hard, whatever else it says."""

_HARD = {
    tr_noop("planning"): """
        plan, roadmap, architecture, architect, decompose, break down, design, redesign, rethink,
        strategy, trade-off, tradeoff, milestone, from scratch, end-to-end, overhaul, rearchitect,
        monolith, microservice, downtime, scalable, scalability, high availability, phased, rollout,
        feasibility, whole codebase, entire codebase, proposal, multi-tenant, multi-region, million,
        billion, 规划, 计划, 架构, 拆解, 分解任务, 设计, 方案, 路线图, 里程碑, 选型, 权衡, 取舍, 从零,
        从头, 微服务, 不停机, 高可用, 分阶段, 可行性, 整个项目, 整个系统, 统筹, 深入分析, 全面分析,
        深度分析, 制定, 多租户, 分库, 千万级, 亿级, 调研""",
    tr_noop("algorithms"): """
        algorithm, dynamic programming, complexity, np-hard, optimal, shortest path, backtracking,
        heuristic, segment tree, amortized, solver, compiler, interpreter, scheduler, constraint solver,
        o(n, o(log, o(1), numerically stable, 算法, 动态规划, 复杂度, 最优, 最短路, 回溯, 启发式, 线段树,
        贪心, 求解器, 编译器, 调度, 数值稳定""",
    tr_noop("concurrency"): """
        concurrency, concurrent, concurrently, deadlock, livelock, race, thread, multithreaded,
        multithreading, multiprocessing, mutex, semaphore, lock-free, locking, atomic, atomically,
        parallelize, parallelise, distributed, consensus, contention, goroutine, exactly once,
        exactly-once, idempotent, failover, replica, 并发, 死锁, 竞态, 竞争, 线程, 多进程, 互斥, 加锁,
        无锁, 锁竞争, 原子, 并行, 分布式, 一致性, 共识, 幂等, 协程, 负载均衡, 死结, 执行绪, 分散式""",
    tr_noop("security"): """
        security, secure, vulnerability, vulnerabilities, vulnerable, exploit, injection, xss, csrf,
        ssrf, cve, attack, attacker, threat, audit, harden, privilege, bypass, traversal, sandbox,
        encryption, cryptographic, untrusted, malicious, unauthorized, forge, tamper, is it safe,
        unsafe, 安全, 漏洞, 注入, 攻击, 越权, 提权, 绕过, 威胁, 审计, 加固, 沙箱, 加密, 伪造, 篡改,
        恶意, 鉴权, 跨站, 密钥, 风险, 资安""",
    tr_noop("debugging"): """
        debug, troubleshoot, diagnose, investigate, root cause, track down, figure out, find out why,
        bug, traceback, stack trace, segfault, segmentation fault, what's wrong, what is wrong,
        went wrong, doing wrong, missing something, any idea, going on, 调试, 排查, 排障, 诊断, 定位问题,
        根因, 原因, 怎么回事, 咋回事, 哪里错, 哪里出, 什么问题, 正常吗, 想不通, 想不明白, 除错, 侦错,
        调查""",
    tr_noop("symptoms"): """
        crash, fail, failure, hang, freeze, frozen, stuck, broken, broke, breaks, leak, corrupt,
        corruption, flaky, intermittent, intermittently, sometimes, occasionally, randomly, panic,
        not working, doesn't, does not, isn't, aren't, won't, can't, cannot, didn't, no longer, stopped,
        unexpected, unexpectedly, incorrect, incorrectly, wrong, inconsistent, mismatch, silently,
        disappear, vanish, diverge, times out, timed out, out of memory, oom, even though, despite,
        suddenly, weird, strange, dies, stale, lost, ignores, still, infinite loop, 报错, 崩溃, 闪退,
        失败, 卡死, 卡住, 假死, 挂了, 挂掉, 泄漏, 泄露, 溢出, 越界, 偶尔, 偶发, 偶现, 有时, 无法, 不能,
        不生效, 没生效, 无效, 失效, 不工作, 不起作用, 没反应, 没有反应, 无响应, 不对, 不正确, 不正常,
        不一致, 对不上, 丢失, 错乱, 乱码, 死循环, 白屏, 出错, 导致, 突然, 奇怪, 明明, 不收敛, 不出来,
        出不来, 打不开, 连不上, 不上, 不了, 不见了, 消失, 总是, 老是, 一直, 还是没, 当机, 当掉, 空指针,
        抛出, 仍然, 却""",
    tr_noop("performance"): """
        bottleneck, slow, slower, performance, latency, throughput, speed up, memory usage, 瓶颈, 性能,
        很慢, 太慢, 特别慢, 变慢, 越来越, 卡顿, 吞吐, 内存, 效能, 记忆体""",
    tr_noop("proofs"): """
        prove, proof, derive, derivation, show that, theorem, lemma, induction, rigorous, rigorously,
        counterexample, disprove, if and only if, infinitely many, 证明, 求证, 试证, 推导, 定理, 引理,
        归纳法, 反例, 当且仅当, 无穷多, asymptotic, limiting distribution, closed form, iff, 渐近,
        极限分布, 怎么推, 如何推, 怎样推, 推出, 手推, 怎么证, 怎么得到, 如何得到, 怎么来的, 如何得出,
        怎么得出""",
    tr_noop("methodology"): """
        leakage, confound, confounder, selection bias, endogenous, endogeneity, identifiable,
        causal effect, identification, reproduce, replicate, discrepancy, different results, opposite,
        differ from, flaw, still valid, study design, inflate, 混杂, 偏倚, 内生, 可识别, 识别策略,
        因果效应, 未来信息, 未来数据, 复现, 相反, 反而, 不一样, 差很多, 差别很大, 可信, 严谨, 质疑,
        实验设计, 研究设计, 技术路线""",
    OWN_GROUP: "",
}
_ROUTINE = {
    tr_noop("coding"): """
        function, write a, write an, implement, script, class, method, endpoint, parser, cli, decorator,
        helper, wrapper, component, middleware, subcommand, support, feature, build a, create a, tool,
        utility, validation, 函数, 函式, 写一个, 写个, 写一支, 做一个, 做个, 编写, 实现, 实作, 脚本, 方法,
        接口, 组件, 元件, 中间件, 装饰器, 支持, 支援, 功能, 工具, 封装, 校验, 模块, 页面""",
    tr_noop("refactoring"): """
        refactor, rewrite, extract, restructure, consolidate, simplify, port, migrate, integrate,
        vectorize, vectorise, type hints, error handling, to python, to rust, to java, to javascript,
        to typescript, to c++, to julia, 成 python, 成 rust, 成 java, 成 go, 成 c++,
        重构, 改写, 重写, 提取, 抽取, 抽出, 合并, 精简,
        简化, 移植, 迁移, 集成, 接入, 整合, 改造, 完善, 改进, 向量化""",
    tr_noop("tests"): """
        unit test, a test, tests for, test for, test case, add tests, write tests, integration test,
        coverage, mock, fixture, 单元测试, 单测, 测试用例, 集成测试, 写测试, 加测试, 补测试, 覆盖率, 用例""",
    tr_noop("documentation"): """
        document, documentation, docstring, docs, tutorial, guide, release notes, 文档, 教程, 指南,
        手册, 使用说明, 说明文件""",
    tr_noop("analysis"): """
        analyze, analyse, analysis, outlier, correlation, regression, cluster, pivot, aggregate,
        forecast, dashboard, visualize, visualise, compare, cross-validation, train a, for each, report,
        分析, 异常值, 离群, 相关性, 回归, 聚类, 透视, 汇总, 预测, 可视化, 视觉化, 清洗, 对比, 交叉验证,
        报告, 报表, visualization, simulate, simulation, 模拟, 仿真, 怎么做, 如何做, 如何进行, 怎么处理,
        如何处理""",
    tr_noop("explaining"): """
        why, explain, interpret, interpretation, intuition, intuitive, understand, pros and cons,
        advantage, versus, vs, when to, when should, how to choose, which is better, best way, guideline,
        deal with, relationship between, discuss, tell me about, 为什么, 为何, 为啥, 解释, 解读, 理解,
        直观, 通俗, 说明了什么, 说明什么, 怎么看, 看待, 如何评价, 原理, 优缺点, 优势, 优劣, 异同, 联系,
        有何不同, 比较, 怎么选, 如何选, 有哪些, 哪些方法, 适合, 适用, 影响, 经验, 技巧, 阐述, 论述, 简述,
        介绍一下, 谈谈""",
}
_EASY = {
    tr_noop("small edit"): """
        rename, typo, spelling, misspelled, bump, version, upgrade, remove, delete, unused, comment,
        uncomment, whitespace, indent, indentation, formatting, lint, import, gitignore, copyright,
        license, wording, label, title, link, capitalize, lowercase, uppercase, dependency, 重命名,
        重新命名, 改名, 更名, 错别字, 错字, 拼写, 版本, 升级, 删除, 删掉, 去掉, 去除, 移除, 多余, 无用,
        注释, 注解掉, 空格, 缩进, 格式化, 改成, 改为, 换成, 设为, 名称, 文案, 文字, 标题, 链接, 版权,
        大写, 小写, 头文件""",
    tr_noop("styling"): """
        color, colour, font, bold, margin, padding, border, legend, icon, width, height, bigger, smaller,
        颜色, 字体, 字号, 加粗, 边距, 间距, 边框, 图例, 图标, 宽度, 高度, 样式, 居中, 字型""",
    tr_noop("one-liner"): """
        hello, print, one-liner, one line, install, uninstall, commit, push, run the, restart, show me,
        show the, list the, first row, how many rows, translate, thanks, thank you, 你好, 打印, 印出, 列印,
        一行, 安装, 提交, 推送, 运行, 跑一下, 重启, 列出, 查看, 第一行, 翻译, 谢谢""",
    tr_noop("question"): """
        what is, what's, what are, what does, who, when was, when did, where is, stand for, meaning of,
        definition of, define, how do i, how to, how do you, 是什么, 什么是, 什么意思, 啥意思, 是啥,
        是谁, 是哪, 在哪, 全称, 缩写, 的意思, 怎么写, 怎么读, 怎么说, 怎么拼, what is meant, how many,
        是多少, 等于多少, 的定义, 什么叫, 指什么, 指的是, 换算, 方程式, 哪一年""",
    tr_noop("labelling"): """
        sentiment, positive or negative, neutral, classify this, classify the, categorize, categorise,
        category, topic, theme, spam, tone, 情感, 情绪, 正面, 负面, 中性, 积极, 消极, 好评, 差评, 归类,
        分类为, 哪一类, 哪个类别, 打分, 主题, 关键词""",
}
_GROUPS = _HARD | _ROUTINE | _EASY
_TIERS = {"hard_weight": _HARD, "routine_weight": _ROUTINE, "easy_weight": _EASY}

GROUP_WEIGHTS = MappingProxyType({group: weight for weight, groups in _TIERS.items() for group in groups})
"""The weight that each group counts towards."""

KEYWORDS = MappingProxyType(
    {group: tuple(word.strip() for word in words.split(",") if word) for group, words in _GROUPS.items()}
)


class Hit(NamedTuple):
    """A keyword found in a request: its group, and its folded spelling there."""

    group: str
    form: str


class Matcher:
    """An index of keyword groups, so that finding them takes look-ups and not a scan for each word."""

    def __init__(self, groups: Iterable[tuple[str, Sequence[str]]]) -> None:
        phrases: dict[tuple[str, ...], list[Hit]] = {}
        for group, words in groups:
            for word in map(fold, words):
                *lead, last = tokenize(word)
                for ending in _inflections(last):
                    hit = Hit(group, word.removesuffix(last) + ending)
                    phrases.setdefault((*lead, ending), []).append(hit)
        self._by_opening: dict[str, list[tuple[list[str], list[Hit]]]] = {}
        for phrase in sorted(phrases, key=len, reverse=True):
            self._by_opening.setdefault(" ".join(phrase[:2]), []).append((list(phrase), phrases[phrase]))
        self.has_own_words = any(hit.group == OWN_GROUP for hits in phrases.values() for hit in hits)

    def find(self, tokens: list[str], pairs: list[str]) -> list[Hit]:
        """The keywords in order of appearance. Where two overlap, the earlier and then the longer wins."""
        index, hits, end = self._by_opening, [], 0
        for at, token in enumerate(tokens):
            if (token in index or pairs[at] in index) and at >= end:
                for phrase, found in index.get(pairs[at], []) + index.get(token, []):
                    if tokens[at : at + len(phrase)] == phrase:
                        hits += found
                        end = at + len(phrase)
                        break
        return hits


matcher_for = lru_cache(maxsize=8)(Matcher)
"""Routers that differ only in their weights share one index."""


def _inflections(word: str) -> tuple[str, ...]:
    if len(word) < 3 or not word.isalpha():
        return (word,)
    if word.endswith("e"):
        return word, word + "s", word + "d", word[:-1] + "ing"
    if word.endswith("y"):
        return word, word + "s", word[:-1] + "ies", word[:-1] + "ied", word + "ing"
    plural = word + ("es" if word.endswith(("s", "x", "sh", "ch")) else "s")
    stem = word + word[-1] if word.endswith(("ug", "an", "mit")) else word
    return word, plural, stem + "ed", stem + "ing"
