"""What the four k-NN classes share."""
