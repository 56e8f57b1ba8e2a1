"""`fusionkit plugins`."""

import click


@click.command()
def plugins() -> None:
    """List every component and where it came from."""
    from fusionkit.discovery import KINDS
    from fusionkit.registry import registry

    for kind in KINDS:
        for name, entry in registry().names(kind).items():
            click.echo(f"{kind[:-1]:12}{name:16}{entry.origin}")
