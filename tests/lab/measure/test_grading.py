import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dsh_notebook as dsh
from dsh_notebook.errors import InputError
from dsh_notebook.lab.answers import maths
from dsh_notebook.lab.measure import grading
from dsh_notebook.lab.tasks.dataset import Task
from tests.support.data import needs_data, rows
from tests.support.server import stream

fuzz = settings(max_examples=60, derandomize=True, deadline=None)

# The expected answer, the answers that are right, and those that are wrong.
ANSWERS = [
    (
        "2",
        ["2.0", "+2", "two", r"\sqrt{4}", "x = 2", "2 apples"],
        [r"\sqrt{2}", "2^10", "2²", "-2", "20", "√2"],
    ),
    (
        "3",
        [
            "3 cm",
            "3个",
            "3千米",
            r"3\text{ m}^2",
            "三",
            "about 3",
            "3 (that is 1 + 2)",
            "3, because 1 + 2 = 3",
        ],
        [
            r"3\pi",
            "3π",
            "3万",
            "负3",
            "3 or 5",
            "5 or 3",
            "3或5",
            "3, 5",
            "3 and 5",
            "3 (or 5)",
            "3-5",
            "3 to 5",
        ],
    ),
    (
        "3",
        [],
        ["3x", "3i", "3 million", "not 3", "more than 3", "3 or more", "x > 3", "x <= 3", "3/4", "3 pi"],
    ),
    ("3", [], ["x = 5 or x = 3", "3 squared", "根号3", "3 + x", r"3 \sqrt{2}", "3.01", "1/0", r"\pm 3"]),
    ("3", ["三个"], ["三万", "3的平方", "3 and a half", "3 hours 20 minutes", "log 3", "- 3", "3 - x"]),
    ("3/4", ["四分之三", "百分之七十五", "3/4 or 0.75"], ["三分之四"]),
    ("2^{-100}", ["4^{-50}"], ["2^{-101}", "0"]),
    ("(-2, -14)", [r"\begin{pmatrix} -2 \\ -14 \end{pmatrix}", "(x, y) = (-2, -14)"], ["(-14, -2)"]),
    ("12", ["12.", "１２", "12 o'clock"], ["12:30", "12 1/2", "1 2"]),
    ("123456789", ["123,456,789"], ["123456790", "123456789.4", "123456790.0"]),
    ("1234567.89", ["$1,234,567.89"], ["1234567.88"]),
    ("12000", ["1.2万", r"12\,000", "12{,}000", r"12,\!000", "12 thousand", "1.2e4"], ["1.2", "12"]),
    ("1500", [r"1.5 \times 10^3", "1.5×10³", r"1.5 \cdot 10^{3} \text{ J}"], [r"1.5 \times 10^4"]),
    ("1024", ["2^10", "2**10", "2^{10}"], ["2^11"]),
    ("2.5", [r"2\frac{1}{2}", "2 1/2", "2½", "5/2", r"\dfrac52"], [r"2\frac{1}{3}", "21/2"]),
    ("-2.5", [r"-2\frac{1}{2}", "−2.5", "负2.5", r"\frac{-5}{2}"], ["2.5"]),
    ("0.25", ["25%", r"25\%", "百分之25", "1/4", ".25"], ["25", "2.5%"]),
    ("25%", ["0.25", "25", "25 percent"], ["0.25%"]),
    ("1/3", ["0.3333333", r"\frac{2}{6}"], ["0.33", "333333/1000000"]),
    ("2e-8", [r"2 \times 10^{-8}"], [r"\frac{1}{10^8}", "0", "1e-8"]),
    ("5 cm", ["5", "5 centimetres", "5厘米"], ["5 m", "5 kg"]),
    (r"\$18.90", ["18.9", "18.90 dollars"], ["18"]),
    (r"45^\circ", ["45°", "45", "45 degrees", r"45^{\circ}"], ["54°"]),
    ("x+1", ["x + 1", "1 + x", "y = x + 1"], ["x - 1", "y + 1", "1"]),
    ("2t", [r"t \cdot 2"], ["2s"]),
    ("x**2 - 1", ["(x-1)(x+1)", "x^2-1", "x² − 1"], ["x**2 + 1"]),
    (
        r"\frac{\sqrt{2}}{2}",
        [r"\frac{\sqrt{2}}{2}", r"\frac{1}{\sqrt2}", "√2/2", "sqrt(2)/2"],
        [r"\sqrt{2}", "0.7"],
    ),
    (r"2\sqrt{3}", [r"\sqrt{12} \text{ cm}", r"2\sqrt{3} \approx 3.46"], ["2", r"2\sqrt{3} \text{ million}"]),
    ("6 - 5i", ["-5i + 6"], ["6 + 5i", "6"]),
    ("x=5", ["5", "x = 5"], ["x = 6"]),
    ("y = 2x + 3", ["y = 3 + 2x", "2x - y + 3 = 0"], ["y = 2x"]),
    ("1,-2", ["-2, 1", "x = 1 or x = -2", "1和-2"], ["1", "1, -2, 3", "1, 2"]),
    (r"3 \pm 2\sqrt{2}", [r"3 - 2\sqrt{2}, 3 + 2\sqrt{2}"], [r"3 + 2\sqrt{2}"]),
    (r"\{1, 2, 3, 4\}", [r"\{4, 3, 2, 1\}"], [r"\{1, 2, 3\}"]),
    ("1, 2, 3, 4", ["1 2 3 4", "[1, 2, 3, 4]"], ["4, 3, 2, 1"]),
    (r"\left( 3, \frac{\pi}{2} \right)", ["(3, π/2)"], [r"(\frac{\pi}{2}, 3)"]),
    ("(3,4]", ["(3, 4]"], ["(3, 4)", "[3, 4]"]),
    (r"x \in [-2,7]", ["[-2, 7]"], ["[-2, 8]"]),
    (r"(-\infty, 2) \cup (3, \infty)", ["(3, +∞) ∪ (-∞, 2)"], [r"(3, \infty)"]),
    (r"\begin{pmatrix} 1/3 \\ 2 \end{pmatrix}", [r"\begin{bmatrix} \frac13 \\ 2 \end{bmatrix}"], ["2"]),
    ("52_8", ["52_{8}", "52"], ["52_9"]),
    ("['-20.00', '17.00']", ["[-20, 17]"], ["[17, -20]"]),
    ("ant, bee, cat", ["Ant,bee,cat"], ["bee, ant, cat", "ant, bee"]),
    (r"\text{east}", ["East", "*east*"], ["seat", "not east", "north-east"]),
    (
        "Paris",
        ["**Paris**", "Paris (France)", "It is Paris"],
        ["Paris or Rome", "Paris, or Rome", "Paris and Rome"],
    ),
    ("CC(=O)O", ["CC(=O)O"], ["OC(=O)C=O", "O"]),
    ("2024-01-05", ["January 5, 2024", "2024年1月5日"], ["2024-05-01", "2018"]),
    ("09:30", ["9:30"], ["3:10", "9:31"]),
    ("True", ["yes", "Yes, it is", "正确"], ["No", "not true", "1"]),
    (
        "B",
        [
            "(B)",
            "B. Paris",
            "b",
            "**B**",
            "Option B",
            r"\text{(B)}",
            "B) Paris",
            "选项B",
            "B. A and C",
            "B项",
        ],
        ["C", "(B) or (C)", "B, C", "BC", "Both", "not B", "C. B is wrong", "B + 1"],
    ),
    ("A", ["A", "A. a buffer"], ["A buffer overflows", "An apple"]),
    ("ACD", ["A, C, D", "A、C和D", "DCA"], ["AC", "ABCD"]),
]
WRAPPERS = [
    "{}",
    "Some working, with 7 steps.\n\nAnswer: {}",
    r"So it is $\boxed{{{}}}$.",
    "<answer>{}</answer>",
]


@pytest.mark.parametrize(("expected", "right", "wrong"), ANSWERS, ids=[row[0] for row in ANSWERS])
def test_an_answer_is_judged_alike_however_it_is_marked(expected, right, wrong):
    replies = [(wrapper.format(answer), answer in right) for answer in right + wrong for wrapper in WRAPPERS]
    assert [reply for reply, verdict in replies if dsh.grade(reply, expected) != verdict] == []


GRID = "1 2\n3 4"


@pytest.mark.parametrize(
    ("reply", "expected", "right"),
    [
        ("6 times 7.\n\n**Answer:** 42", 42, True),
        ("**Answer: 42**", 42, True),
        ("### Final Answer\n\n42", 42, True),
        ("Answer: 6 × 7 = 42", "42.0", True),
        ("Answer: 6 × 7 = 41", 42, False),
        ("I first got 42.\nAnswer: 41", 42, False),
        ("答案是：１，２３４ 元。", 1234, True),
        ("答：她还剩9页没有看。", 9, True),
        ("答：一共有3万人。", 3, False),
        ("Answer: She makes $18 every day.", 18, True),
        ("Answer: 42 apples in 3 boxes", 42, True),
        ("Answer: 42 apples in 3 boxes", 3, False),
        ("From 3 steps we get −7.", -7, True),
        ("From 3 steps we get −7.", 3, False),
        ("She has **18** eggs left after 3 days.", 18, True),
        ("The train leaves at 12:30.", 30, False),
        (r"So the side is \(\sqrt{2}\) metres.", 2, False),
        (r"So the side is \(\sqrt{2}\) metres.", r"\sqrt2", True),
        (r"So it costs $3$ million.", 3, False),
        (r"So $\boxed{-\frac{1}{2}}$, after 3 steps.", -0.5, True),
        ("\\[\\boxed{42}\\]\n\nThis answer is checked by 2 methods." + " More prose." * 500, 42, True),
        ("\\boxed{41}\nWait, that was a slip.\nAnswer: 42", 42, True),
        (r"The roots are $\boxed{3}$ and $\boxed{5}$.", "5, 3", True),
        (r"It is $\boxed{3}$ or $\boxed{5}$.", 5, False),
        ("The answer is:\n\\[\n\\frac{1}{2}\n\\]", 0.5, True),
        ("<think>Answer: 4</think>It is 5.", 4, False),
        ("Three and three.\n#### 6", "3 + 3 = <<3+3=6>>6\n#### 6", True),
        ("Answer: 1/2", r"Halving gives $\boxed{\frac{1}{2}}$.", True),
        ("The answer is **Paris**.", "paris", True),
        ("Yes, they share a border.\n\nIt is 40 km long.", True, True),
        ("A项错误，C项错误。故选B。", "B", True),
        ('{"answer": "B"}', "B", True),
        ("The answer is (B) A and C", "B", True),
        ("The answer is A because it fits.", "A", True),
        ("Answer: Paris, Rome", "Paris", False),
        ("Take each answer:\nA. Too small.\nB. Fits.\n\nThe answer is (B).", "B", True),
        ("\\boxed{42}\n\nTo check the answer: 42 / 6 = 7.", 42, True),
        ("Here is my answer: 42", 42, True),
        ("故选：B", "B", True),
        ("B. Paris\n\nIt has been the capital for centuries.", "B", True),
        ("So option B fits best.", "B", True),
        ("Option B is incorrect.", "B", False),
        ("A. Too small.\nB. Too large.", "B", False),
        ("It comes to \\boxed{30}, so the answer is (B).", "B", True),
        (f"Answer:\n{GRID}\n\nThat is the grid.", GRID, True),
        (f"Answer: {GRID}", GRID, True),
        (f"Answer:\n```text\n{GRID}\n```", GRID, True),
        (f"The rotated grid:\n{GRID}", GRID, True),
        (r"\boxed{\begin{bmatrix} 1 & 2 \\ 3 & 4 \end{bmatrix}}", GRID, True),
        ("Answer: [[1, 2], [3, 4]]", GRID, True),
        (f"Answer:\n{GRID}\n5 6", GRID, False),
        ("Answer:\n1 2\n4 3", GRID, False),
        ("She makes 9 * 2 = $18 a day.\n\n---\nI hope this helps! Let me know if 2 is unclear.", 18, True),
        ("她一共支付了 694 美元。如果还有其他问题，欢迎提问！", 694, True),
        ("Each box holds 3.\nIf you have four boxes, the total is 12.", 12, True),
        ("每箱 3 个。如果需要四箱，一共是 12 个。", 12, True),
        ("The total is 12.\n\nIf you have any questions, ask.", 12, True),
        ("Answer: Kylar pays $64 for 16 glasses.", 64, True),
        ("So he is 45 miles from home at the end of those 4 hours.", 4, False),
        ("So she sells 5 pens for 10 dollars.", 10, True),
        ("Total time: 160 minutes (2 hours and 40 minutes).", 160, True),
        ("**Answer: 366** 🎉", 366, True),
        (r"\boxed{\color{red}{\underline{64}}}", 64, True),
        (r"\boxed{-1i}", "-i", True),
        ("Answer: 1-2i", "1.0 - 2.0i", True),
        ("Answer: 1+2i", "1.0 - 2.0i", False),
        ("Answer: y=1, x=2", "(1,2)", False),
        ("Answer: y=1, x=2", "(2,1)", True),
        (r"\boxed{\dfrac{20{,}000}{\pi}}", r"\frac{20000}{\pi}", True),
        (r"\boxed{(2516)_8}", "2516_8", True),
        (r"\boxed{\frac16}", r"0.1\overline{6}", True),
        ("Answer: 1.70e-3", 0.0016970905282213025, True),
        ("Answer: 1.69e-3", 0.0016970905282213025, False),
        ("Answer: 0.33", 1 / 3, False),
        ("", 0, False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_final_answer_is_found(reply, expected, right):
    assert dsh.grade(reply, expected) is right


def test_an_options_text_counts_as_its_letter():
    judge, task = grading.grader("auto"), Task("Half of one?\nA. 2\nB. 1/2\nC. NaN", answer="B")
    assert [judge(f"Answer: {answer}", task) for answer in ("0.5", "2", "NaN")] == [True, False, False]


def test_exact_and_numeric_stay_strict():
    assert grading.exact("Answer: **Paris**.", "paris")
    assert grading.exact(f"Answer:\n{GRID}", GRID)
    assert grading.exact(r"Answer: $\frac{1}{2}$", "1/2")
    assert not grading.exact("Answer: 0.5", "1/2")
    assert not grading.exact("Answer: 2, 1", "1, 2")
    assert grading.numeric("Answer: 0.5", "1/2")
    assert not grading.numeric("Answer: Paris", "Paris")


def test_a_function_gets_the_row_only_if_it_asks():
    task = Task("q", answer="a", row={"aliases": ["b"]})
    assert grading.grader(lambda reply, answer, record: reply in record["aliases"])("b", task)
    assert grading.grader(lambda reply, answer, *, row=None: reply in row["aliases"])("b", task)
    assert grading.grader(lambda reply, answer, tolerance=1: tolerance == 1)("b", task)


def test_a_model_that_is_always_right_scores_full_marks_on_published_shapes(server, client):
    replies = {"Two boxes of 600?": "Answer: 1,200", "Halve it.": r"$\boxed{\dfrac{1}{\sqrt2}}$"}

    def answer(request):
        asked = request.body["messages"][-1]["content"]
        return stream(next((reply for words, reply in replies.items() if words in asked), "故选B。"))

    server.default = answer
    tasks = [
        {"question": "Two boxes of 600?", "answer": "2*600=<<2*600=1200>>1200\n#### 1200"},
        {"problem": "Halve it.", "solution": r"So $\boxed{\frac{\sqrt{2}}{2}}$."},
        {"question": "Which is a metal?", "choices": ["wood", "iron"], "answer": 1},
    ]
    assert [task.label for task in dsh.sweep(tasks, client=client, progress=False)] == ["low"] * 3


@pytest.mark.parametrize("call", [lambda: grading.grader("fuzzy"), lambda: dsh.grade("Answer: 1", None)])
def test_bad_arguments_are_refused(call):
    with pytest.raises(InputError) as refusal:
        call()
    assert refusal.value.kind == "bad-value"


def test_a_reply_is_never_run(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for reply in (code, f"1 + {code}", rf"\text{{{code}}} + 1"):
        assert not dsh.grade(rf"\boxed{{{reply}}}", "x + 1")
    assert not (tmp_path / "ran").exists()


def test_endless_maths_is_wrong_from_any_thread_and_grading_goes_on(monkeypatch):
    assert dsh.grade("Answer: 1 + x", "x + 1")
    with ThreadPoolExecutor(2) as pool:
        with monkeypatch.context() as patch:
            patch.setattr(maths, "SECONDS", 1)
            towers = ["9^9^9^9", "9^{9^{9^{9}}}"]
            assert list(pool.map(dsh.grade, towers, ["5", "5"], timeout=120)) == [False, False]
        assert list(pool.map(dsh.grade, ["2 + x", "3 + x"], ["x + 2", "x + 2"])) == [True, False]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_its_own_worker():
    assert dsh.grade("1 + x", "x + 1")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        verdicts = pool.starmap_async(dsh.grade, [(f"{n} + y", f"y + {n}") for n in range(20)])
        assert not any(dsh.grade(f"{n} + y", "y - 1") for n in range(20))
        assert all(verdicts.get(120))


def test_a_broken_math_verify_is_an_error_and_not_a_wrong_answer(tmp_path, monkeypatch):
    (tmp_path / "math_verify.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(maths, "_workers", {})
    with pytest.raises(InputError) as refusal:
        dsh.grade("1 + x", "x + 1")
    assert refusal.value.kind == "missing-package"


@fuzz
@given(st.text(max_size=80), st.integers(-(10**12), 10**12))
def test_the_last_answer_counts_whatever_comes_before(working, number):
    assert dsh.grade(f"{working}\nAnswer: {number:,}", number)
    assert not dsh.grade(f"{working}\nAnswer: {number + 1:,}", number)


PIECES = st.sampled_from([*"{}()[]$*^_,.=/ \n1x万B", "\\boxed{", "\\frac", "Answer:", " or ", "**", "is "])


@fuzz
@given(st.lists(PIECES).map("".join), st.sampled_from(["7", "C", "y+7", "7, 8", "7 8\n8 7", "Rome"]))
def test_no_jumble_is_right_or_raises(reply, expected):
    assert dsh.grade(reply, expected) is False


@needs_data
@pytest.mark.parametrize(
    ("files", "share"), [(["math500-r1", "math500-r1-distill"], 0.98), (["mmlu-pro-coder-v2"], 0.97)]
)
def test_grades_agree_with_published_verdicts(files, share):
    replies = [row for name in files for row in rows(f"graded/{name}.jsonl")]
    agreed = [dsh.grade(row["response_tail"], row["gold"]) == row["correct"] for row in replies]
    assert sum(agreed) / len(agreed) >= share


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        (
            "正确答案：B。",
            ["[正确答案]B<eoa>", "故选B。", "正确答案：B。"],
            ["[正确答案]C<eoa>", "正确答案：C。"],
        ),
        ("正确答案：A、C。", ["[正确答案]AC<eoa>\n解析：B 不对。"], ["[正确答案]A<eoa>"]),
        ("涉案金额:600.0元。", ["300 加 300。[金额]600元<eoa>", "答：600"], ["[金额]6000元<eoa>", "600万元"]),
        ("Total: 5 kg", ["Answer: 5", "Total: 5 kg"], ["Answer: 5 g"]),
        ("正确答案是B", ["答案：B"], ["答案：A"]),
        ("~~100~~80", ["Answer: 80"], ["Answer: 100"]),
        ("3.5", ["答：还剩下3.5千克。"], ["答：还剩下3.5千。"]),
        ("12000", ["答案：一万二千"], ["答案：一万"]),
        ("10000", ["答案：一万"], ["答案：一万二千"]),
        ("¥-1,234.50", ["Answer: -1234.5"], ["Answer: 1234.5"]),
        ("AB:CD", ["AB:CD"], ["CD"]),
        (
            "36",
            ["答：4个小组一共有36人。", "答：小明3天看了36页"],
            ["答：36个小组一共有4人。", "答：4人和36人。", "答：4或36"],
        ),
    ],
)
def test_lead_ins_and_the_closing_forms_of_chinese_replies(key, right, wrong):
    assert [dsh.grade(reply, key) for reply in right + wrong] == [True] * len(right) + [False] * len(wrong)
