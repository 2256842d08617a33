"""What the public classes share: one fitted value, Surprise's interface to it, and saving."""
