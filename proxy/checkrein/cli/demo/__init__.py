"""checkrein demo"""

import click


@click.command()
def demo() -> None:
    """See a denial, a cap, a stopped loop and an exhausted budget. Needs no key and no network."""
    from checkrein.cli.demo.stage import perform

    perform()
