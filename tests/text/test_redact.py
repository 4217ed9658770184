import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_notebook.text.plain import shorten, visible
from dsh_notebook.text.redact import REDACTED, Redactor, Secret
from dsh_notebook.text.secrets import HIDDEN, is_secret_name
from tests.support.data import needs_data, rows
from tests.support.server import KEY

redact = Redactor([Secret(KEY), Secret("short")])


def test_a_key_is_redacted_whole_or_cut_short():
    assert redact(f"a {KEY} b {KEY[:20]}... short") == f"a {REDACTED} b {REDACTED}... short"
    assert KEY not in repr(Secret(KEY))


@given(st.lists(st.sampled_from([KEY, KEY[:5], "s", " ", "想"])).map("".join), st.integers(1, 9))
def test_redacting_a_stream_never_depends_on_the_cuts(text, size):
    shown, held = "", ""
    for start in range(0, len(text), size):
        ready, held = redact.split(held + text[start : start + size])
        shown += ready
    assert shown + redact(held) == redact(text)


def test_control_characters_are_spelled_out():
    assert visible("a\x1b[2J\rb\u202e\r\n\t") == "a\\x1b[2J\\rb\\u202e\n\t"


def test_a_cut_is_stated():
    assert shorten("a" * 50 + "b" * 50, 30) == "a" * 20 + "\n[... 70 characters cut ...]\n" + "b" * 10


@pytest.mark.parametrize(
    "key",
    ["password", "12345678", "not-needed", "Password123", "sk-no-key-required", "3.14159265", "anything"],
)
def test_a_key_that_is_an_ordinary_word_or_number_blanks_nothing(key):
    text, redactor = f"Try {key} here, or {key[:4]}", Redactor([Secret(key)])
    assert (redactor(text), redactor.split(text), redactor.scrub(text)) == (text, (text, ""), (text, 0))


def test_a_long_key_that_begins_with_a_word_does_not_blank_the_word():
    key = "internationalization-7f3k9"
    assert Redactor([Secret(key)])(f"internationalization {key}") == f"internationalization {REDACTED}"


def test_replies_lose_only_known_keys():
    assert redact('password = "hunter2"') == 'password = "hunter2"'


RANDOM = "q7Zp2Lx9Vb4Nc8Rt1Yw6Hs3Jd5Kf0GmAe2Ui"
# The secret stands between « and ».
SECRETS = [
    r'{"\u767b\u5f55\u5bc6\u7801":"«Kiwi-77x»"}',
    "DB_PASSWORD=«swordfish»\r\nDB_HOST=localhost",
    "export AWS_SECRET_ACCESS_KEY=«wJal/K7MD+bPx»  # mine",
    "SMTP_PASS=«abcd efgh ijkl mnop»",
    "DB_PASSWORD=«my_secret_password»",
    "DB_PASSWORD=«a;b=c&d(e»",
    "# OLD_API_KEY=«abc.def»",
    "STRIPE_KEY=«abcd1234efgh»\nTOKEN=«abc123xyz»\nSECRET_KEY_BASE=«abcdef»",
    "{'token': '«tok_12345678»', 'password': '«my password 1»'}",
    "TUSHARE_TOKEN='«plain»'",
    f"AMAP_KEY=«{RANDOM}»",
    "PGPASSWORD=«swordfish» psql -h db",
    "%env OPENAI_API_KEY=«abc»",
    "tool --password «swordfish» --verbose",
    "curl -u ann:«swordfish» https://example.com",
    "mysql -u root -p«swordfish» shop",
    'password: str = "«correct horse»"',
    'connect(user="ann", passwd="«it\'s»", port=3306)',
    'os.environ["SERVICE_TOKEN"] = "«abc»"',
    'os.getenv("DB_PASSWORD", "«swordfish»")',
    'API_KEYS = ["«one1»",\n  "«two2»"]',
    'SECRET_KEY = (\n    "«django-insecure-#$%a»"\n)',
    f'ts.set_token("«{RANDOM}»")',
    f'token = "«{RANDOM}»"',
    'get(url, auth=("ann", "«swordfish»"))',
    '{"clientSecret": "«a\\"b»", "user": "ann"}',
    '"{\\"password\\": \\"«swordfish»\\"}"',
    "{'password': «123456», 'port': 5432}",
    "Config(host='db', api_key=b'«abc»')",
    "db:\n  password: «swordfish»\n  user: ann",
    "db:\n  password: «secret»",
    "password: |\n  «sword-fish»",
    "[db]\npassword = «swordfish»",
    "spring.datasource.password=«P@ss!word»",
    "<password>«swordfish»</password>",
    "Authorization: Bearer «abc.123»",
    "{'Authorization': 'Basic «YW5uOnB3»', 'X-Api-Key': '«abc»'}",
    "Cookie: «sid=abc; theme=dark»",
    "数据库密码：«abc123»，请保密",
    "密码是«Abc@2024»。",
    '配置 = {"密码": "«芝麻开门»"}',
    "postgresql+psycopg2://ann:«p@ss»@db:5432/shop",
    "redis://:«swordfish»@db",
    "https://example.com/v1?access_token=«abc»&page=2",
    "Server=db;Uid=ann;Pwd=«sword&fish»;Database=shop",
    "host=db password=«swordfish» dbname=shop",
    "CREATE USER ann IDENTIFIED BY '«swordfish»';",
    *(f"用«{prefix}{RANDOM}»登录" for prefix in ("sk-", "sk-ant-api03-", "ghp_", "hf_", "xoxb-", "AIza")),
    f"«AKIA{RANDOM[:16].upper()}» «eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}»",
    f"-----BEGIN RSA PRIVATE KEY-----\n«{RANDOM}\n{RANDOM}\nAb==»\n-----END RSA PRIVATE KEY-----",
    f"'-----BEGIN PRIVATE KEY-----\\n«{RANDOM}\\nAb==»\\n-----END PRIVATE KEY-----'",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n«{RANDOM}»\nand it was cut here",
]
ORDINARY = [
    "ask(max_tokens=100, api_key=api_key, password=pw, secret=value)",
    "token = tokenizer(x)",
    "rows.sort(key=lambda row: row[0])",
    "password = input()",
    'password = getpass("Password: ") + suffix("x")',
    'print("password:", "wrong")',
    'dsn = "password=" + given + ";"',
    'api_key = os.environ["OPENAI_API_KEY"]',
    'api_key = os.getenv("OPENAI_API_KEY", "")',
    "    self.password = password\n    self.secret = value",
    "API_KEY = settings.api_key",
    "def login(password: str, api_key: SecretStr | None = None):",
    "class User:\n    password: str\n",
    "    password: The password to log in with.",
    "if password == confirmation:\n    pass",
    "if not password:\n    return",
    'columns = ["user", "password", "email"]',
    'labels = {"password": "Enter your password", "密码": "请输入密码"}',
    'PAD_TOKEN = "[PAD]"; eos_token = "</s>"; token = "running"',
    "{'token': 'covid19', 'tokens': ['a', 'b'], 'key': 'sales_2024_q1'}",
    'api_key_env = "MY_KEY"; password_file = "/run/db"; has_password = "maybe"',
    "secret = 4200\nprivate_key = p*q\n    secret = total//2",
    'MAX_TOKEN=4096\nGLUE_TOKEN = "[GLUE]"\nSORT_KEY=sales_2024\nGROUP_KEY=region',
    'headers["Authorization"] = "Basic " + encoded',
    "seek(cookie, whence=0)\nsocks5://<user>:<password>@host\n    passphrase = p0",
    "PWD=/home/ann/work",
    "API_KEY=\nDEBUG=1",
    "API_KEY=your-api-key-here\nDB_PASSWORD=${DB_PASSWORD}",
    'f"postgresql://{user}:{password}@{host}" f"Bearer {token}"',
    "http://localhost:8888/a@b ssh://git@example.com:22/a",
    "Forgot your password? The secret is practice. The key: patience.",
    "密码：至少八位。密码学很有趣。",
    '<div class="sk-toggleable__label sk-estimator-id-1">',
    'pem.startswith("-----BEGIN PRIVATE KEY-----") and pem.endswith("-----END PRIVATE KEY-----")',
]


@pytest.mark.parametrize("marked", SECRETS)
def test_a_secret_goes_and_the_text_round_it_stays(marked):
    pieces = marked.replace("»", "«").split("«")
    expected = HIDDEN.join(pieces[::2])
    assert redact.scrub("".join(pieces)) == (expected, marked.count("«"))
    assert redact.scrub(expected) == (expected, 0)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_code_and_prose_stay(text):
    assert redact.scrub(text) == (text, 0)


def test_a_known_key_counts_once():
    assert redact.scrub(f"DEEPSEEK_API_KEY={KEY}") == (f"DEEPSEEK_API_KEY={REDACTED}", 1)


@given(st.lists(st.sampled_from([*ORDINARY, "key", "password", *"=:\"'[(\\ \n"])).map("".join))
def test_a_token_goes_whatever_comes_before_it(text):
    assert RANDOM not in redact.scrub(f"{text} ghp_{RANDOM}")[0]


def test_names_of_fields_and_columns():
    secret = [
        "password",
        "DB_PWD",
        "client secret",
        "apiKey",
        "x-api-key",
        "HF_TOKEN",
        "用户密码",
        "password2",
    ]
    other = ["token", "key", "pass", "max_tokens", "EOS_TOKEN", "secretary", "has_password", "passenger"]
    other += ["pw", "PW", "account_key", "prior_authorization", "重置密码", "trade_secret"]
    assert [name for name in secret + other if is_secret_name(name)] == secret


@needs_data
def test_real_reasoning_and_documentation_stay():
    texts = [row["text"] for name in ("traces", "detect") for row in rows(f"language/{name}.jsonl")]
    assert [text for text in texts if redact.scrub(text)[1]] == []
