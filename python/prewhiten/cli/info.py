"""prewhiten info"""

import click

from prewhiten.cli import options


@click.command()
@options.as_json
def info(as_json: bool) -> None:
    """Show the kernels and threads that this machine will use."""
    from prewhiten import machine

    summary = machine.info()
    shown = summary | {"backends": ", ".join(summary["backends"])}
    options.show(as_json, summary, "\n".join(f"{name:9} {value}" for name, value in shown.items()))
