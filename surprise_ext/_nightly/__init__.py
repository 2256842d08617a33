"""The steps of a nightly job: the gate for new data, and the model file that it replaces."""
