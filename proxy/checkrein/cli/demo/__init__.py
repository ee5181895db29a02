"""checkrein demo"""

import sys

import click


@click.command(short_help="See it work, with no key and no network.")
@click.option(
    "--stay/--no-stay", default=None, help="Keep the console up, with an approval waiting.  [default: in a terminal]"
)
def demo(stay: bool | None) -> None:
    """See denials, a cap, a stopped loop, a team's budget, the sandbox, undo and an approval.

    It needs no key and no network, and works in a temporary folder.
    """
    from checkrein.cli.demo.runner import run_demo

    run_demo(sys.stdout.isatty() if stay is None else stay)
