"""Who is whose neighbour, and by how much: measured, given by the user, or learned."""
