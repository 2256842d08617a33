"""The one evaluation engine: a fold, a table of metrics, and a runner."""
