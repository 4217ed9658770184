"""Requests whose level the product promises, by kind."""

TABLE = "id,name,status,note\n" + "".join(
    f"{n},user{n},failed,deadlock in security audit\n" for n in range(400)
)
MARKDOWN_TABLE = "| task | owner |\n| --- | --- |\n" + "| debug the race condition | Li |\n" * 80
RECORDS = "[\n" + '  {"level": "security", "error": "crash in the algorithm"},\n' * 80 + "]"
CODE = """import threading

def plan(jobs):
    lock = threading.Lock()
    tmp = debug(jobs)
    return tmp
"""
ESSAY = "The architecture of distributed systems makes concurrency hard, and a deadlock can crash them. " * 12
TRACEBACK = """Traceback (most recent call last):
  File "train.py", line 41, in <module>
    loss = model(batch["x"])
KeyError: 'x'"""

LOW = [
    "Hello World",
    "Write Hello World in Python",
    "write a hello world program",
    "print hello world",
    "写一个 Hello World",
    "用 Python 寫一個 Hello World",
    "Rename the variable x to count",
    "Rename the column",
    "把变量 x 重命名为 count",
    "把變數 x 重新命名為 count",
    "Fix the typo in the README",
    "修正 README 里的错别字",
    "Bump the version to 1.2.0",
    "What is 2 + 2?",
    "What is the capital of France?",
    "法国的首都是哪里？",
    "hi",
    "你好",
]
HIGH = [
    "Write a function that parses ISO dates",
    "Write a function that checks whether a string is a palindrome",
    "Write a Python function to find the sum of a list.",
    "Write a function to sort a list of tuples by the second item.",
    "write a function that adds two numbers",
    "写一个函数，判断字符串是不是回文",
    "寫一個函式，計算兩個日期相差幾天",
    "Write unit tests for the parser",
    "给解析器写单元测试",
    "為解析器撰寫單元測試",
    "Refactor the loader to use pathlib",
    "修改代码，支持从环境变量读取配置",
    "Write the documentation for this module",
    "给这个模块写文档",
    "Find the outliers in df and plot them by group",
    "找出 df 里的异常值，并解释为什么。",
    f"Translate this to Rust:\n{CODE}",
]
MAX = [
    "Plan the migration to the new database",
    "Break this project down into tasks",
    "Decompose this feature into subtasks",
    "规划这个项目的开发步骤",
    "把这个需求拆解成子任务",
    "規劃整個系統的架構",
    "Design an algorithm to schedule the jobs",
    "设计一个调度算法",
    "設計一個排程演算法",
    "Debug the deadlock",
    "Fix the race condition in the worker pool",
    "Make this cache thread-safe",
    "排查死锁问题",
    "排查多執行緒的死結",
    "Audit the login code for security vulnerabilities",
    "检查这段代码的安全漏洞",
    "Why does the server crash under load?",
    "程序偶尔卡死",
    "调试这段代码",
    "Prove that the square root of 2 is irrational",
    "证明素数有无穷多个",
    TRACEBACK,
    "Look at this table:\na,b\n1,2\n3,4\nDesign an algorithm to fill the gaps optimally",
    "Here is my list of needs:\nfailover between regions, no downtime\nDesign the architecture",
    f"Why does this hang?\n```python\n{CODE}```",
    f"{TABLE}\nDesign an algorithm that finds the optimal assignment for these rows",
]
LANGUAGE = [
    "Write a haiku",
    "写一首关于秋天的诗",
    "帮我润色这段摘要",
    "这条评论的情感",
    "You are a retired sea captain. Tell me about the worst storm that you ever sailed through.",
    f"{ESSAY}\n\nRewrite the text above for a ten-year-old.",
    "Write a blog post on our migration plan.\n"
    + "".join(f"{n}. Mention risk number {n}.\n" for n in range(9)),
]
NOT_THE_REQUEST = [
    "Rename security_level to level",
    "Rename `security_level` to `access_level`",
    "rename deadlockDetector to watchdog",
    "把 security_level 重命名为 level",
    "Delete debug.log",
    'Change the title to "Design a distributed algorithm"',
    "把标题改成“并发安全架构设计”",
    "把標題改成「並發安全架構設計」",
    "No need to debug anything, just print x",
    f"Print the first row of this table:\n{TABLE}",
    f"Print the first row\n{TABLE}",
    f"{TABLE}\nPrint the first row.",
    f"打印第一行\n{TABLE}",
    f"打印下面表格的第一行：\n{MARKDOWN_TABLE}",
    f"{MARKDOWN_TABLE}\nHow many rows are there?",
    f"Print the first record\n{RECORDS}",
    f"Print the first row\n{TABLE.replace(',', chr(9))}",
    f"Print the first row\n{TABLE.replace(',', ', ')}",
    f"Print the first row\n{TABLE.replace(',', ' | ')}",
    f"Print the first row\n{TABLE.replace(',', ' ')}",
    "打印第一行\n" + "".join(f"{n}，张三，失败，并发死锁排查\n" for n in range(200)),
    f"Rename tmp to result\n```python\n{CODE}```",
    f"Rename tmp to result\n{CODE}",
    f"Summarise this paragraph:\n{ESSAY}",
    f'Make this uppercase: "{ESSAY}"',
]
