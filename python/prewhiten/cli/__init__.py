"""The prewhiten command. Each module parses, calls the library and prints.

Commands import the library when they run, so that --help answers at once.
"""

from prewhiten.cli.program import main

__all__ = ["main"]
