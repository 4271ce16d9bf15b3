"""`parley schema`: the JSON Schema of a spec or a sheet, for an editor."""

import json

import click

from parley.files.schema import DIALECT, sheet_schema, spec_schema


@click.command("schema")
@click.argument("kind", type=click.Choice(["spec", "sheet"]))
def command(kind: str) -> None:
    """Print the JSON Schema of a spec or a sheet.

    Save it, and name the file in "$schema" to have an editor check and complete what you type.
    """
    schema = spec_schema() if kind == "spec" else sheet_schema(owner_required=False)
    click.echo(json.dumps({"$schema": DIALECT, "title": f"Parley {kind}", **schema}, indent=2))
