"""The helpers for raw data that older courses teach. New code uses the preprocessing layers."""

__all__: list[str] = []
