from pathlib import Path

import pytest

import dsh_notebook as dsh
from dsh_notebook.config.plugin_config import load_plugin_config

PATCH = """\
- id: llm-deepseek
  config: {baseURL: !!js process.env.URL}
- insert:
    - id: dynamic-thinking-chain
      config:
        enabled: true
        lowThreshold: 0.2
        highThreshold: 0.7
        debug: true
        hardKeywords: [量子纠错, flux]
        baseScore: 0.9
        lengthSteps: [1, 2]
        hardWeight: 0.01
    - id: reasoning-cn
      config: {steering: off, translate: true, timeoutMs: 5000, cjkThreshold: 0.3, translateModel: !!js x}
"""


def load(text, encoding="utf-8"):
    client = dsh.DeepSeek()
    Path("cordis.patch.yml").write_bytes(text.encode(encoding))
    return client, "\n".join(load_plugin_config(client, Path("cordis.patch.yml")))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_matching_keys_apply_and_the_others_name_our_parameter(encoding):
    client, said = load(PATCH.replace("\n", "\r\n"), encoding)
    assert client.router == dsh.Router(0.2, 0.7, keywords={"hard": ["量子纠错", "flux"]})
    assert client.router.route("量子纠错").score > dsh.route("量子纠错").score
    assert (client.debug, client.steering, client.translate, client.translate_timeout) == (
        True,
        "off",
        True,
        5,
    )
    assert said.count("not applied") == 5
    assert all(name in said for name in ("base_score", "length_weight", "hard_weight", "low_threshold = 0.2"))


def test_a_later_row_replaces_an_earlier_ones_config():
    client, _ = load(PATCH + "- id: dynamic-thinking-chain\n  config: {enabled: false}\n")
    assert (client.effort, client.router) == ("high", dsh.Router())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[]", "has no"),
        ("a: [\nb: }", "line 2"),
        (PATCH.replace("0.7", "0.1"), "threshold"),
        (PATCH.replace("steering: off", "steering: loud"), "steering"),
        (PATCH.replace("[量子纠错, flux]", "x"), "list"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_one_line(text, words):
    with pytest.raises(dsh.DeepSeekError, match=words):
        load(text)
