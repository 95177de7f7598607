"""`--mode incremental --follow`: cycle after cycle, until a signal comes."""

from __future__ import annotations

import json
import sys
from contextlib import closing, suppress

from ekg.cli.invocation import Invocation
from ekg.cli.output import counted, echo, printable
from ekg.cli.progress import progress_lines
from ekg.cli.signals import Stopped, check_for_stop


def follow_until_stopped(invocation: Invocation, only: list[str], workers: int | None) -> None:
    """Print a line for each cycle that did something. A signal is the usual end, and no error."""
    settings = invocation.start()
    from ekg.follow import follow

    with suppress(Stopped), closing(follow(settings, only=only, workers=workers, progress=progress_lines())) as cycles:
        for number, result in enumerate(cycles):
            check_for_stop()
            if number and result.is_idle:
                continue
            if invocation.as_json:
                echo(json.dumps(result.to_dict()))
            else:
                counts = f"{result.totals['written']} written, {result.totals['deleted']} deleted"
                rejects = f", {counted(result.rows_left_out, 'row')} rejected" * bool(result.rows_left_out)
                for line in (f"Run {result.run_id}: {counts}{rejects}.", *result.errors):
                    echo(printable(line))
            sys.stdout.flush()
