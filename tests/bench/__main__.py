import argparse
from contextlib import ExitStack
from functools import partial

from . import console, context, edits, measure, processes, verdicts, waiting
from .report import report
from .workloads import REQUESTS, WORKLOADS

PARTS = {"verdicts": verdicts.report, "context": context.report, "edits": edits.report, "console": console.report}


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description="Compare checkrein with a bare relay.")
    parser.add_argument("--dialect", choices=REQUESTS, default="chat")
    parser.add_argument("--only", choices=["bare", "checkrein", "traced"], help="measure one proxy alone")
    parser.add_argument("--part", choices=PARTS, help="run one other benchmark in place of the proxy's")
    return parser.parse_args()


def main():
    options = parse_options()
    if options.part:
        print(PARTS[options.part]())
        return
    with ExitStack() as running:
        provider = running.enter_context(processes.upstream(options.dialect))
        starters = {
            "bare": partial(processes.bare, provider),
            "checkrein": partial(processes.checkrein, provider, traces=False),
            "traced": partial(processes.checkrein, provider, traces=True),
        }
        if options.only:
            starters = {options.only: starters[options.only]}
        footprints = {name: measure.footprint(start) for name, start in starters.items()}
        proxies = {name: running.enter_context(start()) for name, start in starters.items()}
        costs = {workload: measure.costs(proxies, provider, options.dialect, workload) for workload in WORKLOADS}
        print(report(costs, footprints))
        if not options.only:
            share = waiting.share_of_a_core(provider, options.dialect)
            print(f"{waiting.PENDING} pending approvals take {share:.1%} of a core; the target is under 5%.")
        print(f"Dialect: {options.dialect}. Trace exports received: {processes.trace_exports(provider)}.")


if __name__ == "__main__":
    main()
