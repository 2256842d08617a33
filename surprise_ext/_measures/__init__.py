"""From `sim_options` to similarities: the registry, the options and the storages."""
