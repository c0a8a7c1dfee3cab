"""Cases for the layers that number tokens."""

import numpy as np
from support.layer_case import Case

WORDS = np.array(["the", "cat", "sat", "", "The cat, sat!", "a dog sat", "é"], object)
KNOWN = {"vocabulary": ["cat", "the", "sat"]}
WEIGHTED = {"output_mode": "tf_idf", "idf_weights": [0.5, 2.0, 1.0]}


class TextCase(Case):
    """One whose inputs are text. Its `ids_below` says how many of `WORDS` there may be."""

    def data(self, samples=None):
        return WORDS[super().data(samples)]

    def symbols(self, keras):
        return keras.Input(self.shape[1:], dtype="string")


CASES = [
    TextCase("StringLookup", {**KNOWN, "num_oov_indices": 3, "mask_token": ""}, (5, 3), 7),
    TextCase("StringLookup", {**KNOWN, **WEIGHTED}, (5, 3), 7),
    Case("IntegerLookup", {"vocabulary": [4, 1], "num_oov_indices": 2}, (5, 3), 7),
    Case("IntegerLookup", {"vocabulary": [4, 1], "invert": True}, (5, 3), 7),
    Case("IntegerLookup", {"vocabulary": [4, 1], "output_mode": "one_hot"}, (5, 1), 7),
    TextCase("TextVectorization", {**KNOWN, "output_sequence_length": 4}, (9, 1), 7),
    TextCase("TextVectorization", {**KNOWN, **WEIGHTED, "ngrams": 2}, (9,), 7),
    TextCase("Hashing", {"num_bins": 11, "salt": 7, "mask_value": ""}, (5, 3), 7),
    Case("Hashing", {"num_bins": 5, "output_mode": "count"}, (5, 3), 99),
    Case("HashedCrossing", {"num_bins": 7}, [(5, 1), (5, 1)], 99),
    Case("HashedCrossing", {"num_bins": 3, "output_mode": "one_hot"}, [(5,)] * 3, 99),
]
