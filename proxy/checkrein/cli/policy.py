"""checkrein policy"""

import json

import click


@click.group()
def policy() -> None:
    """Work on a policy file."""


@policy.command()
@click.argument("file")
def check(file: str) -> None:
    """Check FILE and its includes. Exits 1 with the file, line and cause of each mistake."""
    from checkrein.policy.loader import load_policy

    loaded = load_policy(file)
    rules = f"{len(loaded.rules)} rule{'' if len(loaded.rules) == 1 else 's'}"
    click.echo(f"{file}: ok, {rules}, default {loaded.default}{'' if loaded.enforced else ', in report mode'}")


@policy.command()
def schema() -> None:
    """Print the JSON Schema of a policy file, for editors."""
    from checkrein.policy.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))
