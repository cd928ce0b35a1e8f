"""Shows how long work is going, in a terminal or a notebook. Anywhere else it shows nothing."""

import html
import sys
from typing import Any, NamedTuple

from steed.execution.jobs import Display, Job
from steed.model.errors import printable

_BAR = 24


class _Status(NamedTuple):
    share: float | None
    text: str


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removeprefix("0:")


def _quantity(amount: float, unit: str) -> str:
    step = sum(amount >= 1000**power for power in range(1, 5))
    number = f"{amount / 1000**step:.{1 if step else 0}f}"
    if unit == "byte":
        return f"{number} {('B', 'kB', 'MB', 'GB', 'TB')[step]}"
    return f"{number}{('', 'k', 'M', 'G', 'T')[step]} {unit}s"


def _status(job: Job, seconds: float) -> _Status:
    """Once all of the input is read, nothing tells how long the rest will take."""
    total = job.total
    share = job.done / total if total and 0 < job.done < total else None
    words = [f"{share:.0%}"] if share else []
    if job.amount:
        words += [_quantity(job.amount, job.unit), _quantity(job.amount / seconds, job.unit) + "/s"]
    words.append(f"{_clock(seconds / share - seconds)} left" if share else _clock(seconds))
    return _Status(share, "  ".join(words))


class _Terminal:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, force_jupyter=False)
        self._live = Live(
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()

    def draw(self, job: Job, seconds: float) -> None:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        share, text = _status(job, seconds)
        line = Table.grid(padding=(0, 1))
        bar = ProgressBar(1 if share else None, share or 0, _BAR)
        title, figures = (Text(printable(t), no_wrap=True) for t in (job.title, text))
        line.add_row(title, bar, figures)
        self._live.update(line, refresh=True)

    def clear(self) -> None:
        self._live.stop()


class _Notebook:
    def __init__(self, display: Any) -> None:
        self._handle = display({}, raw=True, display_id=True)

    def draw(self, job: Job, seconds: float) -> None:
        share, text = _status(job, seconds)
        bar = f'<progress value="{share:.3f}"></progress>' if share else "<progress></progress>"
        self._handle.update({"text/html": f"{html.escape(job.title)} {bar} {text}"}, raw=True)

    def clear(self) -> None:
        self._handle.update({"text/html": ""}, raw=True)


def display() -> Display | None:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _Notebook(sys.modules["IPython.display"].display)
    return _Terminal() if sys.stderr and sys.stderr.isatty() else None
