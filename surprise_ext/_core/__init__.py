"""Arrays, threads and the compiled loops that know nothing of any one measure."""
