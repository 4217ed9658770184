"""Finding the final answer in a reply, or in a worked solution."""

import re
from collections.abc import Iterator
from itertools import takewhile

from .notation import SCALE, TRUTH, plain, quantity, tidy

LONGEST_SENTENCE = 2000
_LOOKED_AT = 50_000  # The answer is near the end, however long the reply.
_LONGEST_FAREWELL = 300
_MOST_MARKS = 10  # A model that is caught in a loop writes thousands.

_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{|\\boxed +([^\s${]+)")
_BRACE = re.compile(r"\\.|[{}]")
_BETWEEN_BOXES = re.compile(
    r"(?:[\s$,，、]|\\[()\[\], ]|\\q?quad|\\text\{|\}|and|or|[和或]|[a-z](?:_\d)? ?=){0,30}"
)
_TAG = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.IGNORECASE | re.DOTALL)
_AFTER_MARKER = r"(?:[ *_]{0,9}[:：])?[ \t]*"
# Where a writer sets the answer apart.
_DECLARED = re.compile(
    r"(?:(?:(?:^|[.。\"*]|final|correct|最[终終]|正[确確]) ?(?:answers?|答案|答)|(?-i:Answer|ANSWER))"
    r"[ *_\"]{0,9}[:：]|^answer - "
    r"|\[[^\W\d]{2,9}\](?=[^\n]{1,200}<eoa>)"
    r"|[【\[](?:正[确確]|最[终終])?答案[】\]]|final answer is\b|最[终終]答案[是为為]"
    r"|^[#* ]{0,9}(?:final answer|answer|答案|最[终終]答案)[* ]{0,9}$"  # A heading.
    r"|#### (?=[^\n]+\Z))" + _AFTER_MARKER,  # GSM8K's mark, which unlike a heading is on the last line.
    re.IGNORECASE | re.MULTILINE,
)
# Words that give the answer in passing, and that also turn up in the remarks after a box.
_MENTIONED = re.compile(
    r"(?:\b(?:answers?|(?:correct|best|right|closest) (?:option|choice)s?)(?: to \w+ \w+)? "
    r"(?:is|are|(?:should|must|would) be)\b"
    r"|(?:answer|答案)(?=[ *_]{0,9}[:：])"
    r"|(?:答案|正[确確]的?[选選][项項])(?:[应應][该該]?|就)?[是为為选選]"
    r"|(?:故|所以|因此|[应應][该該]?|本[题題])[,，]?[选選][择擇]?(?![项項择擇]))" + _AFTER_MARKER,
    re.IGNORECASE,
)
# A sentence that takes leave of the user, with all that follows it.
_FAREWELL = re.compile(
    r"(?:^|(?<=[.!] )|(?<=[。！]))[*_]{0,2}"
    r"(?:(?:I )?hope (?:this|that|it)|(?:please )?(?:let me know|feel free)|would you like|happy to help"
    r"|if you(?:'d| would| have| need| want) (?:like|any|further|other|more (?:help|questions|details))"
    r"|希望(?:这|以上|能|对|我)|如(?:果|有|需)[^\d，,\n]{0,9}(?:问题|疑问|帮助))",
    re.IGNORECASE | re.MULTILINE,
)
_KEY_WITH_LEAD_IN = re.compile(
    r"(?:[\u3400-\u9fff]{1,20} ?[:：]|[A-Za-z][A-Za-z ]{2,30}(?:: |：)"
    r"|(?:正确|标准|参考)?答案[是为]|【答案】|故选|The (?:correct )?answer is ) *([^:：\n]+)"
)
_OPENERS = {"```": "```", "\\[": "\\]", "$$": "$$"}

DENIAL = re.compile(r"\b(?:not|cannot|neither|incorrect|wrong)\b|n't|不是|不对|不正确|不等于", re.IGNORECASE)
_HEDGE = re.compile(
    r"\b(?:or|maybe|between|than|at least|at most)\b"
    r"|或|可能|[大小多少]于|超过|以[上下]|[\d ](?:to|到|至) ?\d",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r" \(|(?<=[\d\u3400-\u9fff])\((?=[\u3400-\u9fff])"  # In brackets.
    r"|[.!] |。| [-—] (?=[^\W\d]{3})| because | since "
    r"|[,;] ?(?=[a-z]{2,} |[A-Z][a-z]* [a-z]|[\u3400-\u9fff]{5}|因[为為]|即|或)"  # A clause, and no list.
)
_LEAD_IN = re.compile(
    r"\A(?:(?:about|approximately|exactly|roughly|indeed) |[≈=] ?|\([A-E]\) (?=\S)|大?[约約][为為]?)",
    re.IGNORECASE,
)
_OPENING_WORD = re.compile(r"\A(?:so|thus|therefore|hence|所以|因此), ?", re.IGNORECASE)
_BOLD = re.compile(r"(?<![\d)])\*\*(?=\S)([^*]+)\*\*")
_FORMULA = re.compile(r"\\\((.+?)\\\)|\$(?=\S)([^$]+)(?<=\S)\$(?!\d)|`([^`]+)`")
_COPULA = re.compile(r"\b(?:is|are|was|equals|be)\b:? |等于|[是为為]")
# A sentence that goes on after its one number, as in "She pays $64 for the 16 glasses".
_CIRCUMSTANCE = re.compile(
    r"(?P<claim>\D+\d[\d,.]*(?: [a-z]+){0,4}?)"
    r" (?:(?:for|at the end of|after|during) (?:the |those |these |all )?\d+ (?!dollar|cent|euro|yuan)[a-z]+"
    r"|\(\d[^()=]*\))"
)
_CHINESE_CLAUSE = re.compile(
    r"(?!.*[和与及、,;])\D*+(?:[\d.]++[\u3400-\u9fff]{2,}+)+[\d.%]++[\u3400-\u9fff]*"
)
# A number in a sentence, together with whatever is joined to it, so that 12:30 is not taken for 12.
_NUMBER_IN_PROSE = re.compile(
    r"(?:minus |negative |(?:log|ln|sqrt|sin|cos|tan|root of) |[-+*/] |[负負]|百分之|根号)?"
    r"(?<![!-~√π×°])[!-/:-~√π×°]*\d[!-~√π×°]*"  # A run of symbols that holds a digit.
    r"(?: ?[-+*/×] ?(?:\d|[a-z]\b)[!-~]*| \d[\d/]*)*"
    rf"(?: ?(?:{SCALE}|percent|pi\b|\\[!-~]+"
    r"|squared|cubed|and a half|thirds|的[平立]方))*"
)


def marked_answers(reply: str, paragraphs: int = 0) -> Iterator[str]:
    """Whatever the reply marks as its answer, with the one that counts first.

    After a marker such as "Answer:" this takes one line, or else that many paragraphs.
    """
    text = _tail(reply)
    enclosed = dict(_boxes(text)) | {tag.start(): tag[1].strip() for tag in _TAG.finditer(text)}
    declared = {marker.end() - 1 for marker in _DECLARED.finditer(text)}
    mentioned = [marker.end() - 1 for marker in _MENTIONED.finditer(text)]
    for place in [
        *sorted({*enclosed, *declared}, reverse=True)[:_MOST_MARKS],
        *mentioned[::-1][:_MOST_MARKS],
    ]:
        answer = enclosed[place] if place in enclosed else _following(text[place + 1 :], paragraphs)
        if answer:
            yield answer


def closing_words(reply: str, paragraphs: int = 0) -> str:
    """The last line, or the last paragraphs, of a reply that marks no answer."""
    text = re.sub(r"(?m)^ *(?:```.*|\\[\[\]]|\$\$) *$", "", _tail(reply)).strip()
    if farewell := _FAREWELL.search(text, max(len(text) - _LONGEST_FAREWELL, 1)):
        text = text[: farewell.start()].rstrip("-* \n")
    if not paragraphs:
        return text.rpartition("\n")[2]
    return "\n".join(re.split(r"\n\s*\n|[:：] *\n", text)[-paragraphs:])


def final_answer(reply: str, paragraphs: int = 0) -> str:
    """The answer that a reply ends on."""
    return next(marked_answers(reply, paragraphs), None) or closing_words(reply, paragraphs)


def solution_answer(solution: str) -> str | None:
    """The result that a worked solution marks with `####`, a box or a closing "The answer is"."""
    if hashes := re.search(r"(?:^|\s)#### *([^\n#]+)\Z", solution):
        return hashes[1].strip()
    if boxes := _boxes(solution):
        return boxes[-1][1]
    closing = re.search(
        r"[.。\n] ?(?:The (?:final )?answer is:?|Answer:|答案[:：是为]+) *([^\n]{1,80})\Z", solution
    )
    return closing[1].rstrip(".。") if closing else None


def without_lead_in(key: str) -> str:
    """An answer key without the words that introduce it, and without what its file strikes out.

    >>> [without_lead_in(key) for key in ("正确答案：B。", "Total: 5 kg", "AB:CD", "a: 1, b: 2")]
    ['B。', '5 kg', 'AB:CD', 'a: 1, b: 2']
    """
    key = re.sub(r"~~[^~]+~~", "", key).strip() or key
    found = _KEY_WITH_LEAD_IN.fullmatch(key)
    return found[1] if found else key


def readings(reply: str, wanted: str) -> list[str]:
    """The final answer as it stands; without a remark after it; and the value in it, if it is a sentence."""
    marked = next(marked_answers(reply), None)
    answer = marked or closing_words(reply)
    if len(answer) > LONGEST_SENTENCE + 2 * len(wanted):
        answer = answer[:LONGEST_SENTENCE] if marked else answer[-LONGEST_SENTENCE:].partition(" ")[2]
    whole = tidy(answer)
    statement = _statement(whole)
    is_working = not marked and re.search(r"[ \u3400-\u9fff]", statement) and not quantity(statement)
    if is_working:  # Its result comes at the end, so nothing may be cut off as a remark.
        statement = whole
    found = [whole, statement]
    is_prose = re.search(r"[a-z]{2} |[\u3400-\u9fff]", re.sub(r"\\[a-z]+", "", statement))
    if is_prose and not DENIAL.search(statement) and not _HEDGE.search(statement):
        found += _values_in_sentence(answer, statement, wanted, marked=bool(marked))
    if not marked and plain(wanted) in TRUTH:  # "Yes, because ..." answers first and explains after.
        found.append(tidy(re.split(r"[,.，。\n]", _tail(reply)[:100], maxsplit=1)[0]))
    return list(dict.fromkeys(_LEAD_IN.sub("", each) for each in found))


def _statement(answer: str) -> str:
    """The answer without its remark, as in "42 (that is 6 × 7)". A second candidate is no remark."""
    statement, *remark = _REMARK.split(_OPENING_WORD.sub("", answer), maxsplit=1)
    if remark and (_HEDGE.match(remark[0]) or re.match("and |和", remark[0])):
        return answer
    return tidy(statement)


def _values_in_sentence(answer: str, statement: str, wanted: str, *, marked: bool) -> list[str]:
    """What is in bold, what follows "is", and the last formula or else the number."""
    values = [tidy(bold[0])] if len(bold := _BOLD.findall(answer)) == 1 else []
    if len(clauses := _COPULA.split(statement)) > 1:
        values.append(tidy(clauses[-1]))
    formulas = [tidy("".join(groups)) for groups in _FORMULA.findall(answer)]
    if formulas and formulas[-1] and not quantity(formulas[-1]):
        _, formula, after = statement.rpartition(formulas[-1])
        if formula and not re.search(r"\d", after) and (len(formulas) == 1 or not marked):
            return [*values, formula]
    if (number := quantity(wanted)) and not any(map(quantity, values)):
        claim = statement.rpartition("=")[2]
        if circumstance := _CIRCUMSTANCE.fullmatch(claim):
            claim = circumstance["claim"]
        found = [each.rstrip(",.;:!") for each in _NUMBER_IN_PROSE.findall(claim)]
        # A closing sentence works towards its last number. A marked answer must leave no doubt.
        opens = len(found) > 1 and re.match(
            rf"{re.escape(found[0])} (?!and |\w+ (?:and )?\d)[a-z]", statement
        )
        # But one clause of Chinese gives its circumstances first, as in 4个小组一共有36人.
        builds_up = not marked or _CHINESE_CLAUSE.fullmatch(claim)
        if len(found) == 1 or opens or (found and builds_up):
            value = found[-1] if builds_up else found[0]
            values.append(claim[claim.rindex(value) :] if number.unit else value)
    return values


def _tail(reply: str) -> str:
    return reply[-_LOOKED_AT:].rpartition("</think>")[2].replace("\r\n", "\n").strip()


def _boxes(text: str) -> list[tuple[int, str]]:
    """Each box with its place. Boxes side by side, as for two roots, are one answer."""
    boxes: list[tuple[int, list[str]]] = []
    end = 0
    for box in _BOX.finditer(text):
        if box.start() < end:
            continue
        close = box.end() if box[1] else _closing_brace(text, box.end())
        if close is None:
            break
        content = (box[1] or text[box.end() : close]).strip()
        if boxes and _BETWEEN_BOXES.fullmatch(text, end, box.start()):
            boxes[-1][1].append(content)
        elif content:
            boxes.append((box.start(), [content]))
        end = close
    return [(place, ", ".join(dict.fromkeys(contents))) for place, contents in boxes]


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return brace.start()
    return None


def _following(text: str, paragraphs: int) -> str:
    """What a marker introduces: a fenced or displayed block, a list, a line, or paragraphs."""
    is_below = not text.partition("\n")[0].strip("* ")
    text = re.sub(r"\A(?:\*+(?=\s))?\s*", "", text)
    first, _, rest = text.partition("<eoa>")[0].partition("\n")
    for opener, closer in _OPENERS.items():
        if first.startswith(opener) and closer not in first[len(opener) :]:
            return (rest if opener == "```" else text[len(opener) :]).partition(closer)[0].strip()
    if first.rstrip("* ").endswith((":", "：")):
        return _following(rest, paragraphs) if rest.count(":\n") < _MOST_MARKS else ""
    if paragraphs:
        return "\n".join(re.split(r"\n\s*\n", text)[:paragraphs]).strip()
    bullets = list(takewhile(lambda line: is_below and line.startswith(("- ", "* ")), text.split("\n")))
    if first.endswith(("}", ",")) and "{" not in first:  # The last field of a JSON object, or one before it.
        first = first[:-1]
    return ", ".join(line[2:] for line in bullets) or first.strip()
