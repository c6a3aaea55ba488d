"""Results as people read them: text tables, figures and a folder of files."""
