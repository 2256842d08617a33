"""From weights to estimates, lists, their explanations and their metrics."""
