"""The main job and the tuner, run with `ipython` on an installed copy, outside the checkout."""

from pathlib import Path

from IPython import get_ipython

import dsh_notebook as dsh

assert "site-packages" in Path(dsh.__file__).parts, dsh.__file__
shell = get_ipython()
for cell in ("%load_ext dsh_notebook", "%dsh demo", "%%deepseek -o reply\n請解釋什麼是過擬合。"):
    shell.run_cell(cell).raise_error()
assert "训练误差" in shell.user_ns["reply"].reasoning_zh
assert dsh.tune().router == dsh.Router()
dsh.configure(language="zh")
assert "个任务" in repr(dsh.load_tasks())
print("The installed copy works.")
