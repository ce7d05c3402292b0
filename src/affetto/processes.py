"""Telling a live process from one that has ended, reaped or not."""

import psutil


def process_tag(pid: int) -> str:
    """Names a live process; its start time tells it from a later one with the same number."""
    try:
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return f"{pid}@{process.create_time() - psutil.boot_time():.1f}"
    except psutil.Error:
        pass
    return ""
