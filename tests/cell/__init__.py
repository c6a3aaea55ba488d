"""A package, so that its conftest.py can be collected beside the one in tests/."""
