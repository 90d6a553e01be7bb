"""The character CRF of both detectors: candidates, graph, potentials and grouping."""
