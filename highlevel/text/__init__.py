"""Text on the host: ragged tensors, string operations, hashes and vocabularies. All is private."""

from highlevel.text.ragged import RaggedTensor

__all__ = ["RaggedTensor"]
