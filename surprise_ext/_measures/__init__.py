"""From `sim_options` to similarities: each measure, its options, and how rows are computed."""
