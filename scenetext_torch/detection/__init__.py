"""The character CRF, recovery, lines and words."""
