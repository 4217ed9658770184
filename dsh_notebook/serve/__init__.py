"""The router as a local proxy: `python -m dsh_notebook.serve`.

A request enters in `proxy`, gets its effort in `routing`, is rewritten by `bodies`, and leaves for the
address that `upstream` gives. `call_log` reads the usage from the response as it passes.
"""
