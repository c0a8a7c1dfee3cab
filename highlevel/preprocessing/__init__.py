"""The helpers for raw data that older courses teach. New code uses the preprocessing layers."""

from highlevel.preprocessing import sequence, text

__all__ = ["sequence", "text"]
