import pytest
from opencc import OpenCC

from dsh_notebook import to_simplified
from tests.support.data import needs_data, rows


@pytest.mark.parametrize(
    "kept",
    [
        '`df["價格"]`',
        'df["價格"]',
        r"$\text{價格}$",
        "\n$$\n\\text{價格}\n\n= 1\n$$\n",
        '\n```python\nx = "價格"\n\n# 這是註解\n```\n',
        "https://example.com/wiki/臺灣",
        "/home/用戶/資料.csv",
        "「東京で時間を確認する」",
        "「関数定義」",
        "\n\n時間を確認します。\n\n",
    ],
)
def test_only_the_prose_is_converted(kept):
    assert to_simplified(f"這裡有 {kept} 這個東西") == f"这里有 {kept} 这个东西"


def test_phrases_are_converted_whole_and_words_are_not_replaced():
    assert to_simplified("乾隆說天氣乾燥，「程式」檔案是什麼？") == "乾隆说天气干燥，「程式」档案是什么？"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("接著看著圖，這意味著結果顯著", "接着看着图，这意味着结果显著"),
        ("接著，求 x 的值。", "接着，求 x 的值。"),
        ("這位著名學者的著作以嚴謹著稱", "这位著名学者的著作以严谨著称"),
        ("隨著名單變長，我們著手處理，著重速度", "随着名单变长，我们着手处理，着重速度"),
        ("這意味著作者配合著原著，寫著名字", "这意味着作者配合着原著，写着名字"),
        ("他著有《紅樓夢》，魯迅所著的書", "他著有《红楼梦》，鲁迅所著的书"),
        ("效果显著，有著名的王力著本", "效果显著，有著名的王力著本"),
    ],
)
def test_zhe_changes_where_it_is_not_zhu(text, expected):
    assert to_simplified(text) == expected


def test_each_paragraph_is_judged_by_itself():
    assert (
        to_simplified("这个字写作「龍」。\n\n這個字寫作「龍」。")
        == "这个字写作「龍」。\n\n这个字写作「龙」。"
    )


@needs_data
def test_no_simplified_japanese_korean_or_english_paragraph_changes():
    texts = [row["text"] for row in rows("language/detect.jsonl") if row["lang"] != "zh-Hant"]
    texts += [row["simplified"] for row in rows("language/parallel.jsonl")]
    assert [text for text in texts if to_simplified(text) != text] == []


@needs_data
def test_plain_traditional_sentences_come_out_as_opencc_has_them():
    texts = [row["text"] for row in rows("language/parallel.jsonl") if row["relation"] == "same-wording"]
    ours = [to_simplified(text).replace("着", "著") for text in texts]
    assert ours == [OpenCC("t2s").convert(text).replace("着", "著") for text in texts]
