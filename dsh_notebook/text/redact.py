"""Keeping secrets out of text: the keys that we hold, and the secrets in what a user attaches.

Hiding ordinary code makes a model answer wrongly, so the less a name says, the more its value must look
like a secret. Every search looks only a bounded way round a match, which keeps it linear.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

REDACTED = "[API key]"
HIDDEN = "[secret]"

_SHORTEST_KEY = 8
_TELLING_PREFIX = 16
_NEARBY = 200

# Names are matched in snake case.
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase|code)s?|(?<![a-z])pwd?|secret|authorization|密码|密碼|口令|[密秘私][钥鑰]|授权码"
    r"|(?:db|sql|pg|redis|mongo|smtp|mail|ftp|ssh|admin|root|user|proxy|login|auth)_?(?:pass|pwd)"
    r"|(?:api|secret|private|access|app|auth|account|license|encryption|signing|subscription)_?keys?"
    r"|(?:api|access|auth|refresh|session|bearer|bot|secret|service|hf|github|gitlab|slack)_?token"
    r"|(?:访问|刷新)令牌)(?:_?\d+|_(?:hash|base|prod|dev|test|staging|old|new|backup))?$"
)
_SUSPECT_NAME = (
    r"(?<![a-z])(?:pass(?:word|wd)?|pwd?|secrets?|keys?|token|auth|credentials?|sig)(?![a-z])|令牌"
)
_HARMLESS_NAME = (
    r"^(?:is|has|use|show|need|require|max|min|num|n)s?_|是否|忘记"
    r"|(?:public|pub|primary|foreign|sort|cache|partition|idempotency|site)_?key"
    r"|(?<![a-z])(?:pad|[bes]os|eo[ft]|unk|oov|sep|cls|mask|start|end|stop|next|page|per|image)_token"
    r"|_(?:id|name|file|path|dir|url|uri|env|var|field|type|header|prefix|pattern|re|regex|chars|version)s?$"
)
_FIELD = (
    r"(?i:pass|pw|secret|key|token|auth|credential|sig|cookie|密码|密碼|口令|[密秘私][钥鑰]|授权码|令牌)"
    r"(?P<name_end>[A-Za-z0-9_-]{0,40}+)(?P<name_quote>\\?[\"'])?\]?"
    r"(?P<sign>(?:: ?[\w.\[\]]{1,30}+(?: \| None)? (?==))?[ \t]{0,40}+"
    r"(?:[=!]=|=>|:=|<-|[=:：(,>]|[是为]：?)| )"
    r"(?:[ \t]{0,40}+(?:[|>]-?\r?\n|\(\r?\n|\r?\n(?= ++[\"']))?[ \t]{0,40}+)(?:Secret\w{0,5}\()?"
)
_STRING = (
    r"(?P<before>\[\s{0,40}+)?[bruf]?(?P<quote>\"\"\"|'''|\\?[\"']|[“`])(?:(?:Bearer|Basic|[Tt]oken) )?"
    r"(?P<value>(?:(?!(?P=quote))(?:\\.|[^\n“”\\]))++)(?:(?P=quote)|”)(?![A-Za-z0-9])"
)
_BARE = (
    r"(?:(?:Bearer|Basic|[Tt]oken) )?(?P<value>(?:(?![;&] ?[\w ]{1,30}=|\\[nr\"]|</|[,;] )[!#-&(-_a-~])++)"
)
# What stands for a secret: a template, a mask, a path, or words such as your-api-key.
_STAND_IN = (
    r"\$?\{.*|\$\(.*|\$[A-Z_]+|%\(\w+\)s|%\w+%|%s|<.*>|\[(?:secret|[A-Z]{3}).*|\W+|(?:sk-)?[x*.…]{3,}|.*\.\.\."
    r"|(?:~|\.\.?)?/[a-z_.-]+/[a-z_.-].*|(?i:your[\W_].*|none|null|nil|true|false|yes|no|empty|undefined"
    r"|sk-(?:your|no-key).*|bearer |basic |token )"
)
_TYPE = (
    r"str|bytes|int|bool|float|dict|list|object|[Ss]tring|[Aa]ny|[Oo]ptional|[Rr]equired|text|await|lambda|new"
    r"|[A-Z]\w*(?:Str|Bytes|Key|Token|Type|Types|Secret)|Secret"
)
_EXPRESSION = (
    r"[*&-]?[A-Za-z_][\w.]*+[(\[](?:[\w.,=*:()\[\]-]*+)|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+(?:\).*)?|[(\[{].*"
)
_ARITHMETIC = r"\w++(?:[+*/%^]{1,2}\w++)++|\w\w?-\w\w?"
_TOKEN = (
    r"(?<![A-Za-z0-9_-])(?:(?:sk|xai|pplx|tvly|glpat|pypi|nvapi|xox[a-z]|xapp)-|ya29\.|AIza|AKID|LTAI"
    r"|(?:gh[pousr]|github_pat|hf|npm|gsk|r8|whsec|[sr]k_(?:live|test))_)[A-Za-z0-9_-]{16,}+"
)
_BASE64 = r"[A-Za-z0-9+/=]"
# In each of these, the one group is the secret.
_SHAPES = (
    r"(?<![A-Za-z0-9])((?:AKIA|ASIA)[A-Z0-9]{16}|SG\.[\w-]{22}\.[\w-]{43})(?![A-Za-z0-9])",
    r"(?<![A-Za-z0-9_-])(eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[A-Za-z0-9_-]*+)",
    r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]){0,9}+((?:[\w-]{1,20}: [^\n\\]{1,80}+(?:\s|\\[nr]){1,9}+){0,3}+"
    rf"{_BASE64}{{16,}}+(?:(?:[\s\"']|\\[nr]){{1,80}}+(?:{_BASE64}{{16,}}+|{_BASE64}++(?=\W{{0,40}}n?-----)))*+)",
    r"(?:hooks\.slack\.com/services/|/bot/v2/hook/|api\.telegram\.org/bot|/api/webhooks/)([\w/:-]{30,}+)",
    r"Bearer ((?=[A-Za-z._-]{0,40}\d)[A-Za-z0-9._~+/=-]{16,}+)",
    r"://[^\s:/\"']*+:(?!\d+[?#]|pass(?:word)?@)([^\s/\"']+)@",
    r"(?:auth=\(|(?:Basic|Digest)Auth\() ?(?:[\w.]++|[\"'][^\"'\n]*+[\"']), ?[\"']([^\"'\n]++)[\"']",
    r"(?:IDENTIFIED BY|WITH PASSWORD) '([^'\n]++)'",
    r"curl [^\n]{0,200}?(?:-u|--user) [\"']?[\w.@-]{1,80}+:([^\s\"']++)",
    r"mysql(?:dump)? [^\n]{0,200}?(?<= )-p[\"']?([^\s\"']++)",
)


class Secret:
    """A key that no repr, traceback or variable inspector shows."""

    __slots__ = ("_value",)

    def __init__(self, value: str) -> None:
        self._value = value.strip()

    @classmethod
    def of(cls, value: object) -> "Secret":
        return value if isinstance(value, Secret) else cls(str(value or ""))

    def reveal(self) -> str:
        return self._value

    def __bool__(self) -> bool:
        return bool(self._value)

    def __repr__(self) -> str:
        return REDACTED


class Redactor:
    """Replaces the given keys, also where a library has cut one short, and mends broken characters."""

    def __init__(self, keys: Iterable[Secret] = (), *, keys_only: bool = False) -> None:
        self.keys_only = keys_only
        """Whether the user wants attachments sent with their own secrets."""
        self._keys, self._pattern = _key_pattern(frozenset(key.reveal() for key in keys))

    def __call__(self, text: str) -> str:
        return self._replace_keys(text)[0]

    def split(self, text: str) -> tuple[str, str]:
        """Of text still arriving: the part that can be shown, redacted, and an end that may begin a key."""
        cut = len(text) - 1 if "\ud800" <= text[-1:] <= "\udbff" else len(text)
        whole = max((text.rfind(key) + len(key) for key in self._keys if key in text), default=0)
        for key in self._keys:
            start = text.find(key[0], max(whole, len(text) - len(key)))
            while start >= 0 and not key.startswith(text[start:]):
                start = text.find(key[0], start + 1)
            if start >= 0:
                cut = min(cut, start)
        return self(text[:cut]), text[cut:]

    def scrub(self, text: str) -> tuple[str, int]:
        """For what is sent or stored: `text` without our keys or any other secret, and how many went.

        >>> Redactor().scrub('connect(password="hunter2", max_tokens=100)')
        ('connect(password="[secret]", max_tokens=100)', 1)
        """
        text, count = self._replace_keys(text)
        parts: list[str] = []
        position = 0
        for start, end in sorted([*_shaped_secrets(text), *_named_secrets(text)]):
            if start >= position:
                parts += text[position:start], HIDDEN
                count += 1
            position = max(position, end)
        return "".join(parts) + text[position:], count

    def _replace_keys(self, text: str) -> tuple[str, int]:
        # JSON can carry half of a surrogate pair, which no socket or file accepts.
        mended = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        text = text if mended == text else mended  # A batch would otherwise hold each prompt twice.
        return self._pattern.subn(REDACTED, text) if self._keys else (text, 0)


def is_secret_name(name: object) -> bool:
    """Whether a variable, field or column of this name holds a secret, whatever its value.

    >>> [is_secret_name(name) for name in ("DB_PASSWORD", "apiKey", "登录密码", "token", "sort_key")]
    [True, True, True, False, False]
    """
    if not isinstance(name, str):
        return False
    name = name[-_NEARBY:]
    words = _snake_case(name)
    environment_token = name.isupper() and words.endswith("_token")
    if _regex(_HARMLESS_NAME).search(words):
        return False
    return environment_token or bool(_regex(_SECRET_NAME).search(words))


# Compiled on first use: a cell that attaches nothing never pays for these patterns.
_regex = cache(re.compile)


@lru_cache(maxsize=16)
def _key_pattern(values: frozenset[str]) -> tuple[list[str], re.Pattern[str]]:
    keys = sorted((key for key in values if not _is_ordinary(key)), key=lambda key: (-len(key), key))
    prefixes = [key[:_TELLING_PREFIX] for key in keys if not _is_ordinary(key[:_TELLING_PREFIX])]
    cut_short = [re.escape(prefix) + "[A-Za-z0-9_-]*" for prefix in prefixes]
    return keys, re.compile("|".join([*map(re.escape, keys), *cut_short]))


def _is_ordinary(key: str) -> bool:
    """Local servers take any key, and replacing a word or a number would damage ordinary text."""
    if len(key) < _SHORTEST_KEY or key.lower().startswith(("your", "sk-your", "sk-no-key", "sk-xxx")):
        return True
    if len(key) > 20 or key.startswith("sk-"):
        return False
    words = re.split(r"[ _.-]", key.rstrip("0123456789.-"))
    return all(
        not word or (word.isalpha() and word in (word.lower(), word.upper(), word.title())) for word in words
    )


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_")


def _looks_generated(value: str) -> bool:
    """Whether it has a long run in which letters and digits, or the two cases, keep changing places."""
    if not re.fullmatch(r"[\w+/=.:~%-]+", value, re.ASCII) or re.search(r"\.[a-z]{2,7}$", value):
        return False
    runs = re.findall(r"[0-9a-f-]{32,}|[A-Za-z0-9+]{10,}", value)
    return any(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z](?![a-z]{2})", run)) > 2 for run in runs)


def _shaped_secrets(text: str) -> Iterator[tuple[int, int]]:
    for found in _regex(_TOKEN).finditer(text):
        if re.search("[A-Za-z0-9]{16}", found[0]) or _looks_generated(found[0]):
            yield found.span()
    for shape in _SHAPES:
        for found in _regex(shape).finditer(text):
            if not _regex(_STAND_IN).fullmatch(found[1]):
                yield found.span(1)


def _named_secrets(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while field := _regex(_FIELD).search(text, position):
        position = field.end("name_end")
        line = text[max(0, position - _NEARBY) : position].rpartition("\n")[2]
        before = re.sub(r"(?<![\w-])-*+(\w[\w-]*+)$", "", line)
        name = line[len(before) :]
        words = _snake_case(name)
        certain = is_secret_name(name)
        cookie = words.endswith(("cookie", "cookies")) and field["sign"].strip() in (":", "=")
        suspect = _regex(_SUSPECT_NAME).search(words) and not _regex(_HARMLESS_NAME).search(words)
        if not (certain or suspect or cookie):
            continue
        certain = certain and _assigns(field, name, before)
        if string := _regex(_STRING).match(text, field.end()):
            for each in _strings(string):
                value = each["value"]
                if _is_literal_secret(value, name, line) if certain else _is_telling(value, name, cookie):
                    yield each.span("value")
                    position = each.end()
        elif bare := _regex(_BARE).match(text, field.end()):
            start, end = bare.span("value")
            value = _bare_value(bare, field["sign"], name, before)
            if certain:
                is_secret = _is_bare_secret(value, field, name, before)
            elif field["sign"] in ("=", ":"):
                is_secret = _is_telling(value, name, cookie)
            else:
                is_secret = _looks_generated(value)
            if is_secret:
                end = position = start + len(value)
                yield start, end
            position = max(position, end - _NEARBY)


def _assigns(field: re.Match[str], name: str, before: str) -> bool:
    """Whether what follows the name is its value, and not merely the next word or argument."""
    match field["sign"].strip():
        case "":
            return name.startswith("--") or before.endswith(("%env ", "ENV "))
        case ",":
            return bool(field["name_quote"]) and before[:-1].endswith(("env(", "setdefault(", ".get("))
        case ">":
            return before.endswith("<") and f"</{name}>" in field.string[field.end() : field.end() + _NEARBY]
        case sign:
            return sign not in ("(", "==", "!=")


def _strings(first: re.Match[str]) -> Iterator[re.Match[str]]:
    """A quoted value, or each of a list of them."""
    string: re.Match[str] | None = first
    while string:
        yield string
        comma = first["before"] and _regex(r",\s*+").match(first.string, string.end())
        string = _regex(_STRING).match(first.string, comma.end()) if comma else None


def _is_telling(value: str, name: str, cookie: bool) -> bool:
    """Whether a value is a secret although its name, such as `key` or `token`, leaves that open."""
    if cookie:
        return bool(re.match(r"[\w.-]++=[^\s={]", value))
    if name.isupper() or name.lower().endswith("token"):
        has_letters_and_digits = re.search(r"[A-Za-z]", value) and len(re.findall(r"\d", value)) > 1
        if has_letters_and_digits and re.fullmatch(r"[A-Za-z0-9_-]{8,}", value):
            return True
    return _looks_generated(value)


def _is_literal_secret(value: str, name: str, line: str) -> bool:
    if _regex(_STAND_IN).fullmatch(value) or _snake_case(value) == _snake_case(name):
        return False
    # In `input("Password: ") + "x"` the quote ends a string.
    if value[0] in " ),+.%;]}" and (line.count('"') % 2 or line.count("'") % 2):
        return False
    is_label = (" " in value or not value.isascii()) and re.search(
        r"(?i)pass|key|token|密码|密钥|[.:。：]$", value
    )
    names_a_variable = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value) and is_secret_name(value)
    return not names_a_variable and not (is_label and not value[-1].isdigit())


def _bare_value(bare: re.Match[str], sign: str, name: str, before: str) -> str:
    """An unquoted value, less the punctuation after it. In a .env file or a cookie it may hold spaces."""
    rest = bare.string[bare.start("value") : bare.end() + 20 * _NEARBY]
    if name.lower().endswith("cookie") and (pairs := re.match(r"[\w.-]++=[^\r\n\"']*+", rest)):
        return pairs[0]
    if sign == "=" and name.isupper() and before in ("", "export "):
        words = re.match(r"\S++(?: [A-Za-z0-9]++)*+(?=[ \t\r]*+(?:\n|#|$))", rest)
        return words[0] if words else bare["value"]
    return bare["value"].rstrip(",;:.)]}")


def _is_bare_secret(value: str, field: re.Match[str], name: str, before: str) -> bool:
    """An unquoted value is a secret in a settings file, and a variable, a type or a word anywhere else."""
    if not value or _regex(_STAND_IN).fullmatch(value) or re.fullmatch(r"-?\d{1,3}|\d\.\d+", value):
        return False
    sign, gap = field["sign"], field.string[field.end("sign") : field.end()]
    end = field.string.find(value, field.end()) + len(value)
    after = field.string[end : end + _NEARBY].partition("\n")[0]
    whole_line = re.fullmatch(r"[\s#-]*+(?:[\w.]+\.|export |set )?", before) and after.strip()[:1] in (
        "",
        "#",
    )
    unspaced = sign == "=" and not gap
    if unspaced and whole_line and name.isupper() and not re.match(r"os\.|\w+\(.*\)$", value):
        return True
    if value.isdigit() and len(value) < 10 and re.search("(?i)key|secret|token", name):
        return False  # A number to guess, or an exercise in RSA.
    if any(_regex(code).fullmatch(value) for code in (_EXPRESSION, _ARITHMETIC, _TYPE)):
        return _looks_generated(value) and "(" not in value
    if value.lower() == name.lower():
        return False
    if not value.isidentifier() or _looks_generated(value):
        return True
    if _regex(_SUSPECT_NAME).search(_snake_case(value)) and (
        value.isalpha() or not re.search(r"\d\d", value)
    ):
        return sign == ":" and bool(whole_line) and "_" not in value
    if unspaced:
        return not after.startswith((",", ")", ":"))
    numbered = len(value) > 5 and value[-1].isdigit()  # hunter2, but not the variable p0
    if "=" in sign:
        return bool(whole_line) and (not before or numbered) and ":" not in sign
    return bool(whole_line) or numbered or sign in (" ", ">")
