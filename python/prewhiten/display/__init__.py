"""Tables and small charts as HTML, for notebooks and for the report. It imports only NumPy.

Every name that comes from a user is escaped here, so callers pass plain text.
"""

from prewhiten.display.charts import Curve, Plot, curve_style, curves_html
from prewhiten.display.tables import Table
from prewhiten.display.words import escaped, printable, setting_text, with_interval

__all__ = [
    "Curve",
    "Plot",
    "Table",
    "curve_style",
    "curves_html",
    "escaped",
    "printable",
    "setting_text",
    "with_interval",
]
