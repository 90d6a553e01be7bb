"""The CRF over words: rival hypotheses, read in their lines, and the choice among them."""
