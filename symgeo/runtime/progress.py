"""Progress bars on standard error."""

import sys
from typing import Any


def progress_bar(enabled: bool | None, **options: Any) -> Any:
    """Return a tqdm bar that appears only after a second. With ``enabled=None`` it shows on a terminal only."""
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor thread would outlive the call

    hidden = None if enabled is None else not enabled
    return Bar(**{"disable": hidden, "delay": 1.0, "leave": False, "file": sys.stderr, **options})
