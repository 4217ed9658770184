"""What is a secret: the value of a name such as `password`, or a token of a well-known shape.

Hiding ordinary code makes a model answer wrongly, so only unmistakable names count. Every search looks only
a bounded way round a match, which keeps it linear.
"""

import json
import re
from collections.abc import Iterator
from functools import cache, lru_cache

HIDDEN = "[secret]"

_NEARBY = 200

# Names are matched in snake case.
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase|code)s?|(?<![a-z])pwd|secret|^(?:proxy_|http_)?authorization"
    r"|密[码碼]|口令|[密秘私][钥鑰]|授权码|(?:访问|刷新)令牌"
    r"|(?:db|sql|pg|redis|mongo|smtp|mail|ftp|ssh|admin|root|user|proxy|login|auth)_?(?:pass|pwd?)"
    r"|(?:api|secret|private|access|app|auth|encryption|signing)_?keys?"
    r"|(?:api|access|auth|refresh|session|bearer|bot|secret|service|hf|github|gitlab|slack)_?token)"
    r"(?:_?\d+|_(?:hash|base|prod|dev|test|staging|old|new|backup))?$"
)
# Such a name holds a secret only if its value looks generated.
_POSSIBLE_NAME = r"(?<![a-z])(?:pass(?:word)?|pw|secrets?|keys?|token|auth|credentials?|sig)(?![a-z])|令牌"
_HARMLESS_NAME = (
    r"^(?:is|has|use|show|need|require|max|min|num|n|reset|forgot|change|top|trade)s?_"
    r"|是否|如何|忘记|重置|找回|[修更]改"
    r"|(?:public|pub|primary|foreign|sort|cache|partition|idempotency|site|account|customer|order|product)_?key"
    r"|(?<![a-z])(?:pad|[bes]os|eo[ft]|unk|oov|sep|cls|mask|start|end|stop|next|page|per|image)_token"
    r"|_(?:id|name|file|path|dir|url|uri|env|var|field|type|header|prefix|pattern|re|regex|chars|version)s?$"
)
_NOTE = r"(?i)[(（](?:必填|选填|明文|初始|required|optional|plain ?text)[)）]"  # As a form's heading has it.
_KEYWORD = r"(?i:pass|pw|secret|key|token|auth|credential|sig|密[码碼]|口令|[密秘私][钥鑰]|授权码|令牌)"
# The end of a name, and what gives it a value in code, in settings or in a sentence.
_ASSIGNMENT = (
    rf"(?a){_KEYWORD}[\w-]{{0,40}}+"
    r"(?P<sign>(?:\\?[\"'])?\]?(?:: ?[\w.\[\]]{1,30}+(?: \| None)? (?==))?[ \t]{0,40}+"
    r"(?:=>|:=|<-|=(?!=)|[:：]|[是为]：?|(?<=token)\()"
    r"[ \t]{0,40}+(?:(?:[|>]-?|\()\r?\n[ \t]{0,40}+)?)(?:Secret\w{0,5}\()?"
)
_ESCAPED_NAME = r'(?:\\u[0-9a-fA-F]{4}){1,20}+(?=" ?:)'
_SCHEME = r"(?:(?:Bearer|Basic|[Tt]oken) )?"
# A string, which may be an item of a list, or of a column that `to_dict` or `to_json` wrote.
_STRING = (
    r"(?P<items>\[\s{0,40}+|\{(?=\"?\d))?(?:\"?\d+\"?: ?)?[bruf]?(?P<quote>\"\"\"|'''|\\?[\"']|[“`])"
    rf"{_SCHEME}(?P<value>(?:(?!(?P=quote))(?:\\.|[^\n“”\\]))++)(?:(?P=quote)|”)(?![A-Za-z0-9])(?P<more>,\s*+)?"
)
_BARE = rf"{_SCHEME}((?:(?![;&] ?[\w ]{{1,30}}=|\\[nr\"]|</|[,;] )[!#-&(-_a-~]){{1,4000}})(?<![,;:.)\]}}])"
_REST_OF_SETTING = r"((?!os\.|\w+\(.*\)\s)\S++(?: [A-Za-z0-9]++)*+)[ \t\r]*+(?:\n|#|\Z)"
# What stands for a secret: a template, a mask, a path, a type, or words such as your-api-key.
_STAND_IN = (
    r"\$?\{.*|\$\(.*|\$[A-Z_]+|%\(\w+\)s|%\w+%|%s|<.*>|\[(?:secret|[A-Z]{3}).*|\W*|(?:sk-)?[x*.…]{3,}|.*\.\.\."
    r"|(?:~|\.\.?)?/[a-z_.-]+/[a-z_.-].*|(?i:your[\W_].*|none|null|nil|nan|true|false|yes|no|empty|undefined"
    r"|sk-(?:your|no-key).*|bearer |basic |token |str|string|text|object|n?(?:var)?char2?(?:\(\d+\))?)"
)
# A small number, a type, a call, an attribute, or arithmetic.
_CODE = (
    r"-?\d{1,5}|\d\.\d+|bytes|int|bool|float|dict|list|[Aa]ny|[Oo]ptional|[Rr]equired"
    r"|[A-Z]\w*(?:Str|Bytes|Key|Token|Types?|Secret)|[*&-]?[A-Za-z_][\w.]*+[(\[][\w.,=*:()\[\]-]*+|[(\[{].*"
    r"|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+(?:\).*)?|\w++(?:[+*/%^]{1,2}\w++)++|\w\w?-\w\w?"
)
_BASE64 = r"[A-Za-z0-9+/=]"
# In each of these, the one group is the secret.
_SHAPES = (
    r"(?<![A-Za-z0-9_-])((?:(?:sk|xai|pplx|tvly|glpat|pypi|nvapi|xox[a-z]|xapp)-|ya29\.|AIza|AKID|LTAI"
    r"|(?:gh[pousr]|github_pat|hf|npm|gsk|r8|whsec|[sr]k_(?:live|test))_)"
    r"(?=[A-Za-z0-9_-]{0,80}?(?:[A-Za-z0-9]{16}|[a-z]\d+[A-Z]|[A-Z]\d+[a-z]))[A-Za-z0-9_-]{16,}+)",
    r"(?<![A-Za-z0-9])((?:AKIA|ASIA)[A-Z0-9]{16}|SG\.[\w-]{22}\.[\w-]{43})(?![A-Za-z0-9])",
    r"(?<![A-Za-z0-9_-])(eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[A-Za-z0-9_-]*+)",
    r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]){0,9}+((?:[\w-]{1,20}: [^\n\\]{1,80}+(?:\s|\\[nr]){1,9}+){0,3}+"
    rf"{_BASE64}{{16,}}+(?:(?:[\s\"']|\\[nr]){{1,80}}+(?:{_BASE64}{{16,}}+|{_BASE64}++(?=\W{{0,40}}n?-----)))*+)",
    r"(?:hooks\.slack\.com/services/|/bot/v2/hook/|api\.telegram\.org/bot|/api/webhooks/)([\w/:-]{30,}+)",
    rf"(?i:account_?key)\W{{1,5}}({_BASE64}{{86}}==)",  # Azure's; in a table it is an id.
    r"Bearer ((?=[A-Za-z._-]{0,40}\d)[A-Za-z0-9._~+/=-]{16,}+)",
    r"(?i)cookies?[\"']?\]? ?[:=] ?[\"']?([\w.-]++=[^\s={][^\r\n\"']*+)",
    r"://[^\s:/\"']*+:(?!\d+[?#]|pass(?:word)?@)([^\s/\"']+)@",
    r"(?:auth=\(|(?:Basic|Digest)Auth\() ?(?:[\w.]++|[\"'][^\"'\n]*+[\"']), ?[\"']([^\"'\n]++)[\"']",
    r"(?:IDENTIFIED BY|WITH PASSWORD) '([^'\n]++)'",
    r"curl [^\n]{0,200}?(?:-u|--user) [\"']?[\w.@-]{1,80}+:([^\s\"']++)",
    r"mysql(?:dump)? [^\n]{0,200}?(?<= )-p[\"']?([^\s\"']++)",
)
# In each of these, the first group is a name and the second its value.
_PAIRS = (
    r"(?:(?<![\w-])--|%env |ENV )([\w-]++) [\"']?([^\s\"'=-][^\s\"']*+)",
    r"(?:env|setdefault|\.get)\([\"'](\w++)[\"'], ?[\"']([^\"'\n]++)",
    r"<([\w-]++)>([^<\n]++)</\1>",
)

# Compiled on first use: a cell that attaches nothing never pays for these patterns.
_regex = cache(re.compile)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a variable, field or column of this name holds a secret, whatever its value.

    >>> [is_secret_name(name) for name in ("DB_PASSWORD", "apiKey", "登录密码", "token", "sort_key")]
    [True, True, True, False, False]
    """
    environment_token = name.isupper() and name.endswith("_TOKEN")
    return _name_fits(name, "" if environment_token else _SECRET_NAME)


def is_secret(name: str, value: str) -> bool:
    """Whether `value`, given under `name`, is a secret, and not a stand-in for one or the name of one."""
    if is_secret_name(name):
        names_one = _regex(r"[A-Z]+(?:_[A-Z]+)+").fullmatch(value) and is_secret_name(value)
        return not (names_one or _regex(_STAND_IN).fullmatch(value) or value.lower() == name.lower())
    if not _name_fits(name, _POSSIBLE_NAME):
        return False
    is_token = name.isupper() or name.lower().endswith("token")
    mixed = r"(?a)(?=.*[A-Za-z])(?=(?:\D*\d){2})[\w-]{8,}"
    return bool(is_token and _regex(mixed).fullmatch(value)) or _looks_generated(value)


def secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where `text` has a secret that it names, or one of a well-known shape. The spans may overlap."""
    # JSON may spell 密码 as \u5bc6\u7801. The padding keeps everything in its place.
    text = re.sub(_ESCAPED_NAME, lambda name: json.loads(f'"{name[0]}"').rjust(len(name[0]), "_"), text)
    for shape in _SHAPES:
        found = _regex(shape).finditer(text)
        yield from (each.span(1) for each in found if not _regex(_STAND_IN).fullmatch(each[1]))
    for pair in _PAIRS:
        yield from (each.span(2) for each in _regex(pair).finditer(text) if is_secret(each[1], each[2]))
    position = 0
    while assignment := _regex(_ASSIGNMENT).search(text, position):
        name_end, position = assignment.span("sign")
        line = text[max(0, name_end - _NEARBY) : name_end].rpartition("\n")[2]
        name = re.split(r"[^\w-]", line)[-1].lstrip("-")
        for span in _assigned(assignment, name, before=line.removesuffix(name)):
            position = span[1]
            yield span


def _assigned(assignment: re.Match[str], name: str, before: str) -> Iterator[tuple[int, int]]:
    text, sign = assignment.string, assignment["sign"]
    if first := _regex(_STRING).match(text, assignment.end()):
        string: re.Match[str] | None = first
        while string:
            if is_secret(name, string["value"]) and not _is_wording(string["value"], before):
                yield string.span("value")
            string = _regex(_STRING).match(text, string.end()) if first["items"] and string["more"] else None
    elif bare := _regex(_BARE).match(text, assignment.end()):
        in_env_file = sign == "=" and name.isupper() and before in ("", "# ", "export ", "set ")
        setting = in_env_file and _regex(_REST_OF_SETTING).match(text, assignment.end())
        if is_secret(name, bare[1]) and (setting or not _is_code(bare, sign, before)):
            yield (setting or bare).span(1)


def _is_wording(value: str, before: str) -> bool:
    """A label such as "Enter your password", or what follows the string in `input("Password: ") + "x"`."""
    if value[0] in " ),+.%;]}" and (before.count('"') % 2 or before.count("'") % 2):
        return True
    is_phrase = (" " in value or not value.isascii()) and not value[-1].isdigit()
    return is_phrase and bool(re.search(r"(?i)pass|key|token|密码|密钥|[.:。：]$", value))


def _is_code(bare: re.Match[str], sign: str, before: str) -> bool:
    """An unquoted word is a secret in a settings file, and a variable or prose anywhere else."""
    value, after = bare[1], bare.string[bare.end() : bare.end() + _NEARBY].partition("\n")[0]
    if _looks_generated(value):
        return False
    if _regex(_CODE).fullmatch(value):
        return True
    if not value.isidentifier() or re.search(r"\d\d|[a-z]{5}(?<!password)\d$", value):
        return False
    whole_line = re.fullmatch(r"[\s#\w.-]*+", before) and after.strip()[:1] in ("", "#")
    if "=" not in sign:
        return not whole_line or ("_" in value and _name_fits(value, _POSSIBLE_NAME))
    in_code = after.startswith((",", ")", ":")) if sign == "=" else bool(before or not whole_line)
    return in_code or _name_fits(value, _POSSIBLE_NAME)


@lru_cache(maxsize=4096)
def _name_fits(name: str, pattern: str) -> bool:
    if not _regex(_KEYWORD).search(name):  # Most names end here.
        return False
    name = re.sub(_NOTE, "", name[-_NEARBY:])
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower().strip("_")
    return bool(_regex(pattern).search(words)) and not _regex(_HARMLESS_NAME).search(words)


def _looks_generated(value: str) -> bool:
    """Whether it has a long run in which letters and digits, or the two cases, keep changing places."""
    if not re.fullmatch(r"[\w+/=.:~%-]+", value, re.ASCII) or re.search(r"\.[a-z]{2,7}$", value):
        return False
    runs = re.findall(r"[0-9a-f-]{32,}|[A-Za-z0-9+]{10,}", value)
    return any(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z](?![a-z]{2})", run)) > 2 for run in runs)
