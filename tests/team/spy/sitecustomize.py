"""Python loads this into each process of a watched run. It notes the work done, and brings faults.

A line goes to SPY_LOG for each event. At the first that matches SPY_AT, the run is killed or, if
SPY_HOLD names a file, waits while that file exists.
"""

import os
import re
import signal
import sys
import time
from pathlib import Path


def note(event):
    with Path(os.environ["SPY_LOG"]).open("a") as log:
        print(event, file=log)
    if re.fullmatch(os.environ.get("SPY_AT", ""), event):
        if "SPY_HOLD" not in os.environ:
            os.killpg(0, signal.SIGKILL)
        while Path(os.environ["SPY_HOLD"]).exists():
            time.sleep(0.02)


def watch(stage):
    from affetto import shards

    keep = shards.keep

    def kept(*arguments):
        path = keep(*arguments)
        note(f"{stage} kept {path.name}")
        return path

    def audit(event, arguments):
        if event == "os.rename" and ".affetto" not in (target := Path(arguments[1])).parts:
            note(f"{stage} publishes {target.name}")

    shards.keep, shards.SHARD_CLIPS = kept, 16
    sys.addaudithook(audit)


def watch_epochs():
    from affetto.models import training

    start = training.Learner.on_train_epoch_start

    def started(self):
        fit = self.job.checkpoint.stem if self.job.checkpoint else "fit"
        note(f"train begins {fit} epoch {self.current_epoch + 1} rank {self.global_rank}")
        start(self)

    training.Learner.on_train_epoch_start = started
    training.Resumable.SECONDS_AT_STAKE = -1


if "stage" in sys.orig_argv:
    stage = sys.orig_argv[sys.orig_argv.index("stage") + 1]
    watch(stage)
    if stage == "train":
        watch_epochs()
elif "--multiprocessing-fork" in sys.orig_argv:  # a process of DDP
    watch_epochs()
