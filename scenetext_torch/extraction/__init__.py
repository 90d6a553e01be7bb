"""The superpixel CRF."""
