"""Training on Lightning: one task for each model, with data modules and callbacks."""
