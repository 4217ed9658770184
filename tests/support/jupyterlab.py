"""A real JupyterLab on loopback, driven through the system's Chromium.

with jupyterlab(env={"DEEPSEEK_BASE_URL": url}) as lab:
    notebook = lab.open(["%load_ext dsh_notebook", "%dsh status"])
    notebook.run_all()
    assert "model" in notebook.output(1).inner_text()
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import nbformat
import pytest

PATIENCE = 120  # seconds; a busy CI machine starts Lab and a kernel slowly
CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
USER_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # Without this, cells outside the window are missing from the page.
    "notebook-extension/tracker": {"windowingMode": "none"},
}


class Notebook:
    """An open notebook. `page` is its playwright page, and cells count from 0."""

    def __init__(self, page, path, spare_pages):
        self.page = page
        self.path = path
        self._spare_pages = spare_pages

    def start(self, index):
        """Start a cell and return at once."""
        self._evaluate(
            f"panel.content.activeCellIndex = {index}; panel.content.deselectAll();"
            "window.running = app.commands.execute('notebook:run-cell');"
        )

    def wait(self):
        """Wait for the cell that was started last."""
        self._evaluate("await window.running;")

    def run(self, index):
        """Run a cell to its end and return its output area."""
        self.start(index)
        self.wait()
        return self.output(index)

    def run_all(self):
        self.command("notebook:run-all-cells")

    def interrupt(self):
        self._evaluate("await panel.sessionContext.session.kernel.interrupt();")

    def restart(self):
        self._evaluate("await panel.sessionContext.restartKernel();")
        self._wait_for_kernel()

    def edit(self, index, source):
        self._evaluate(f"panel.content.widgets[{index}].model.sharedModel.setSource({json.dumps(source)});")

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def output(self, index):
        return self.cell(index).locator(".jp-Cell-outputArea")

    def set_theme(self, theme):
        """Switch to "light" or "dark"."""
        name = f"JupyterLab {theme.title()}"
        self.command("apputils:change-theme", theme=name)
        self.page.wait_for_selector(f"body[data-jp-theme-name='{name}']", state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def save(self):
        """Save, and return what is on disk as an nbformat notebook."""
        self._evaluate("await panel.context.save();")
        return nbformat.read(self.path, as_version=4)

    def command(self, name, **arguments):
        """Run one of JupyterLab's commands to its end."""
        self._evaluate(f"await app.commands.execute({json.dumps(name)}, {json.dumps(arguments)});")

    def close(self):
        """End the kernel. The next notebook takes over the page, since Lab is slow to load."""
        self._evaluate("await panel.sessionContext.shutdown(); panel.dispose();")
        self._spare_pages.append(self.page)

    def _evaluate(self, script):
        self.page.evaluate(
            f"""async () => {{
                const app = window.jupyterapp, panel = app.shell.currentWidget;
                const late = new Promise((_, fail) => setTimeout(fail, {PATIENCE * 1000}, 'timed out'));
                await Promise.race([late, (async () => {{ {script} }})()]);
            }}"""
        )

    def _wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")


class Lab:
    """A running server and a browser. Kernels start in `folder`."""

    def __init__(self, browser, url, token, folder):
        self.folder = folder
        self._browser = browser
        self._url = url
        self._token = token
        self._spare_pages = defaultdict(list)  # By their scale, which a page cannot change.

    def open(self, sources, *, name=None, width=1280, height=1000, scale=1):
        """Open a new notebook of these code cells, with a kernel of its own."""
        path = self.folder / (name or f"{secrets.token_hex(4)}.ipynb")
        document = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
        document.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(document, path)
        spare = self._spare_pages[scale]
        page = spare.pop() if spare else self._new_page(scale)
        page.set_viewport_size({"width": width, "height": height})
        notebook = Notebook(page, path, spare)
        notebook.command("docmanager:open", path=path.relative_to(self.folder).as_posix())
        page.wait_for_function(
            "name => window.jupyterapp.shell.currentWidget?.title.label === name", arg=path.name
        )
        notebook._wait_for_kernel()
        return notebook

    def _new_page(self, scale):
        page = self._browser.new_context(device_scale_factor=scale).new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(f"{self._url}lab/workspaces/{secrets.token_hex(4)}?token={self._token}")
        page.wait_for_selector(".jp-Launcher")
        page.evaluate("async () => { await window.jupyterapp.restored; jupyterapp.shell.collapseLeft(); }")
        return page


@contextmanager
def jupyterlab(env=None):
    """Start JupyterLab and Chromium with settings of their own. `env` adds to the kernels' environment."""
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    pytest.importorskip("jupyterlab", reason="jupyterlab is not installed")
    chromium = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    token = secrets.token_hex(16)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root,
        _server(Path(root), token, env or {}) as url,
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS) as browser,
    ):
        yield Lab(browser, url, token, Path(root) / "work")


@contextmanager
def _server(root, token, env):
    (root / "work").mkdir()
    for plugin, settings in USER_SETTINGS.items():
        path = root / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings), encoding="utf-8")
    folders = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
        "DSH_NOTEBOOK_HOME": "home",
    }
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DEEPSEEK_")}
    environment |= {name: str(root / folder) for name, folder in folders.items()}
    environment |= {"JUPYTER_TOKEN": token, **env}
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--expose-app-in-browser"),
        "--ServerApp.ip=127.0.0.1",
        "--ServerApp.port=0",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LanguageServerManager.autodetect=False",
    ]
    log = root / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=root / "work", env=environment, stdout=output, stderr=output)
    try:
        yield _wait_for_url(process, root / "runtime", log)
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _wait_for_url(process, runtime, log):
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        # The server writes this page after the file that holds its address.
        if any(runtime.glob("jpserver-*-open.html")):
            return json.loads(next(runtime.glob("jpserver-*.json")).read_bytes())["url"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text(encoding='utf-8', errors='replace')}")
