"""Who is whose neighbour, and the estimates and lists that follow from that."""
