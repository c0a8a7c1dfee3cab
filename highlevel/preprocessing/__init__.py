"""The helpers for raw data that older courses teach. New code uses the preprocessing layers."""

from highlevel.media.directories import image_dataset_from_directory, text_dataset_from_directory
from highlevel.media.slicing import timeseries_dataset_from_array
from highlevel.preprocessing import image, sequence, text

__all__ = [
    "image",
    "image_dataset_from_directory",
    "sequence",
    "text",
    "text_dataset_from_directory",
    "timeseries_dataset_from_array",
]
