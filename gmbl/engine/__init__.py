"""Local fits over stored rows: arrays in, arrays out."""
