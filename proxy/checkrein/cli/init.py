"""checkrein init"""

import json
import shlex
from importlib.resources import files
from pathlib import Path

import click

from checkrein.core.errors import SetupError

SCHEMA_NAME = "checkrein.schema.json"


@click.command(short_help="Write a commented policy to start from.")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="checkrein.yaml")
def init(file: Path) -> None:
    """Write a commented policy to FILE (checkrein.yaml), and beside it a JSON Schema for editors."""
    from checkrein.policy.schema import json_schema

    try:
        with file.open("xb") as policy:
            policy.write((files(__package__) / "first-policy.yaml").read_bytes())
        file.with_name(SCHEMA_NAME).write_text(json.dumps(json_schema(), indent=2) + "\n", "utf-8")
    except FileExistsError:
        raise SetupError(f"{file} already exists and was left as it is. Name another file to write.") from None
    except OSError as error:
        raise SetupError(f"Cannot write {error.filename}: {error.strerror}.") from None
    click.echo(f"Wrote {file} and {SCHEMA_NAME}. Serve it with:\n  checkrein serve --policy {shlex.quote(str(file))}")
