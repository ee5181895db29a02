import argparse
import resource

from . import (
    checks,
    console,
    context,
    crowds,
    edits,
    growth,
    peers,
    sandbox,
    setups,
    snapshots,
    startup,
    translation,
    verdicts,
    waiting,
    workers,
)

PARTS = {
    "peers": peers.report,
    "setups": setups.report,
    "translation": translation.report,
    "startup": startup.report,
    "workers": workers.report,
    "crowds": crowds.report,
    "growth": growth.report,
    "soak": growth.soak,
    "waiting": waiting.report,
    "verdicts": verdicts.report,
    "checks": checks.report,
    "context": context.report,
    "edits": edits.report,
    "sandbox": sandbox.report,
    "snapshots": snapshots.report,
    "console": console.report,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="docs/benchmark.md describes each part.")
    parser.add_argument("--part", choices=PARTS, default="peers")
    part = PARTS[parser.parse_args().part]
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    print(part())


if __name__ == "__main__":
    main()
