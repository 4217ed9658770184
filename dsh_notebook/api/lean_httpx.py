"""httpx without its command line.

Where click and rich are installed, `import httpx` loads them for `httpx.main`, which a kernel never calls.
That is a quarter of the time to our first reply. httpx takes their absence in its stride.
"""

import sys

sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
try:
    import httpx as httpx
    from httpx_sse import EventSource as EventSource
finally:
    if sys.modules["httpx._main"] is None:
        del sys.modules["httpx._main"]
