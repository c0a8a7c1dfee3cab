"""TensorFlow's spellings, as a thin front over `lowlevel` and `highlevel`."""
