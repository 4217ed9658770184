"""A small real model behind other people's servers. docs/providers.md says how to opt in."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

import dsh_notebook as dsh

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"
TRANSFORMERS, OLLAMA, LLAMA, WEIGHTS = (
    os.getenv(f"DSH_TEST_{name}") for name in ("TRANSFORMERS", "OLLAMA", "LLAMA", "WEIGHTS")
)
needs_ollama = pytest.mark.skipif(
    not (OLLAMA and WEIGHTS), reason="DSH_TEST_OLLAMA or DSH_TEST_WEIGHTS is not set"
)
MODELFILE = '''FROM {weights}
TEMPLATE """{{{{- range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER num_ctx 512
PARAMETER num_thread 1
PARAMETER stop <|im_end|>
'''
# It writes the effort into the prompt, as a thinking model's template does.
JINJA = """{% if enable_thinking %}<|im_start|>system
Reasoning effort:{{ " very" * (20 if reasoning_effort == "max" else 10) }} deep<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}<|im_start|>assistant
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return str(free.getsockname()[1])


@contextmanager
def running(command, port, env=None):
    url = f"http://127.0.0.1:{port}/v1"
    with subprocess.Popen(command, env=env) as process:
        try:
            for _ in range(600):
                time.sleep(1)
                try:
                    if httpx.get(f"{url}/models", trust_env=False).status_code != 503:
                        break
                except httpx.TransportError:
                    assert process.poll() is None
            yield url
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """Its address, and the GGUF file that it converts the weights to."""
    folder, port = tmp_path_factory.mktemp("ollama"), free_port()
    env = os.environ | {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(folder),
        "OLLAMA_NO_CLOUD": "1",
    }
    (folder / "Modelfile").write_text(MODELFILE.format(weights=Path(WEIGHTS).resolve()))
    with running([OLLAMA, "serve"], port, env) as url:
        subprocess.run([OLLAMA, "create", "smol"], cwd=folder, env=env, check=True)
        manifest = subprocess.check_output([OLLAMA, "show", "--modelfile", "smol"], env=env, text=True)
        yield url, next(line[5:] for line in manifest.splitlines() if line.startswith("FROM "))


def check_the_magic(kernel, **settings):
    kernel.run(f"import dsh_notebook as dsh; dsh.configure(temperature=0, **{settings})")
    run = kernel.run(f"%%deepseek -o reply --max-tokens 200\n{QUESTION}")
    assert run.ok, run.traceback
    assert "Paris" in run.shown("text/markdown")
    assert kernel.value("(reply.usage.total_tokens > 0, reply.cost)") == (True, None)
    return kernel.value("[note.kind for note in reply.notes]")


@pytest.mark.skipif(not TRANSFORMERS, reason="DSH_TEST_TRANSFORMERS does not name the transformers program")
def test_transformers(kernel):
    port = free_port()
    with running([TRANSFORMERS, "serve", MODEL, "--host", "127.0.0.1", "--port", port], port) as url:
        assert "no-effort" in check_the_magic(kernel, provider="openai-compatible", base_url=url, model=MODEL)


@needs_ollama
def test_ollama_answers_with_a_model_that_cannot_think(ollama, kernel):
    assert "no-effort" in check_the_magic(kernel, provider="ollama", base_url=ollama[0], model="smol")


@needs_ollama
def test_what_ollama_drops_does_not_pass_for_a_good_answer(ollama):
    client = dsh.DeepSeek(provider="ollama", base_url=ollama[0], model="smol", max_tokens=8, temperature=0)
    client.ask("The sky is blue. " * 60 + QUESTION)
    client.ask(QUESTION, follow=True)
    for sentences, follow in ((106, False), (50, True)):
        with pytest.raises(dsh.APIError) as caught:
            client.ask("The sky is blue. " * sentences + QUESTION, follow=follow)
        assert caught.value.kind == "prompt-cut"
        client.ask("The sky is blue. " * 60 + QUESTION)


@needs_ollama
@pytest.mark.skipif(not LLAMA, reason="DSH_TEST_LLAMA does not name the llama-server program")
def test_llama_cpp_gets_the_effort_and_its_refusals_are_not_retried(ollama, kernel):
    from PIL import Image

    port = free_port()
    command = [
        LLAMA,
        "-m",
        ollama[1],
        "--port",
        port,
        "-c",
        "512",
        "-t",
        "1",
        "--jinja",
        "--chat-template",
        JINJA,
    ]
    with running(command, port) as url:
        settings = {"provider": "llama.cpp", "base_url": url, "model": "smol", "steering": "off"}
        check_the_magic(kernel, **settings)
        client = dsh.DeepSeek(max_tokens=2, **settings)
        off, low, most = (
            client.ask("Hi", effort=level).usage.prompt_tokens for level in ("off", "low", "max")
        )
        assert off < low == most - 10
        for question, kind in (
            ({"attach": Image.new("RGB", (8, 8))}, "no-images"),
            ({"system": "word " * 600}, "refused"),
        ):
            with pytest.raises(dsh.APIError) as caught:
                client.ask("Hi", **question)
            assert (caught.value.kind, caught.value.reply.retries) == (kind, 0)
