"""A real model behind someone else's OpenAI-compatible server. docs/providers.md says how to opt in."""

import os
import socket
import subprocess
import time

import pytest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRANSFORMERS = os.getenv("DSH_TEST_TRANSFORMERS")


@pytest.fixture
def real_url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = [TRANSFORMERS, "serve", MODEL, "--host", address[0], "--port", str(address[1])]
    with subprocess.Popen(command) as process:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(address) == 0 or process.poll() is not None:
                    break
            time.sleep(1)
        yield f"http://{address[0]}:{address[1]}/v1"
        process.kill()


@pytest.mark.skipif(not TRANSFORMERS, reason="DSH_TEST_TRANSFORMERS does not name the transformers program")
def test_the_magic_gets_an_answer(real_url, kernel):
    settings = {"provider": "openai-compatible", "base_url": real_url, "model": MODEL}
    kernel.run(f"import dsh_notebook as dsh; dsh.configure(**{settings})")
    run = kernel.run("%%deepseek -o reply --max-tokens 200\nWhat is the capital of France?")
    assert run.ok, run.traceback
    assert "Paris" in run.shown("text/markdown") and "no effort levels" in run.shown()
    assert kernel.value("(reply.usage.total_tokens > 0, reply.cost)") == (True, None)
