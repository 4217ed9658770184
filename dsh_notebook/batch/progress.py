"""A progress bar in plain text, which leaves no widget in a saved notebook."""

from tqdm import tqdm


class ProgressBar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # tqdm's monitor thread would outlive the bar.
