"""Printing a Markdown table a row at a time, as its figures arrive."""


def row(*cells, digits=2):
    texts = (f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def table(*header):
    print()
    row(*header)
    print("|---" * len(header) + "|", flush=True)
