"""Writes the results as Markdown."""

import os
import platform
import re
from contextlib import suppress
from pathlib import Path

TARGET_RATIO = 2.5
TARGET_STARTUP_SECONDS = 1.5
TARGET_IDLE_MB = 100


def report(costs, footprints):
    """`costs` is keyed by workload and then by proxy, `footprints` by proxy."""
    sections = [cost_table(costs), footprint_table(footprints)]
    for name in [name for name in footprints if name != "bare"]:
        targets = checked_targets(name, costs, footprints[name])
        rows = [[target, "yes" if held else "**no**"] for target, held in targets]
        sections.append(table([f"Target for {name}", "Holds"], rows))
    sections.append(f"{cpu_model()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    return "\n\n".join(sections)


def cost_table(costs):
    rows = []
    for workload, by_proxy in costs.items():
        for name, cost in by_proxy.items():
            ratio = f"{cost.cpu_ms / by_proxy['bare'].cpu_ms:.1f}x" if "bare" in by_proxy else ""
            rows.append([workload.name, name, f"{cost.cpu_ms:.2f}", ratio, f"{cost.added_latency_ms:.2f}"])
    return table(["Workload", "Proxy", "CPU ms per request", "Ratio to bare", "Added median latency, ms"], rows)


def footprint_table(footprints):
    rows = [[name, f"{each.startup_seconds:.2f}", f"{each.idle_mb:.0f}"] for name, each in footprints.items()]
    return table(["Proxy", "Start-up, s", "Idle memory, MB"], rows)


def checked_targets(name, costs, footprint):
    for workload, by_proxy in costs.items():
        cpu_ms = by_proxy[name].cpu_ms
        near_bare = "bare" in by_proxy and cpu_ms <= TARGET_RATIO * by_proxy["bare"].cpu_ms
        target = f"{workload.name}: under {workload.target_cpu_ms} ms of CPU, or within {TARGET_RATIO}x of bare"
        yield target, cpu_ms < workload.target_cpu_ms or near_bare
    yield f"start-up under {TARGET_STARTUP_SECONDS} s", footprint.startup_seconds < TARGET_STARTUP_SECONDS
    yield f"idle memory under {TARGET_IDLE_MB} MB", footprint.idle_mb < TARGET_IDLE_MB


def table(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def cpu_model():
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()
