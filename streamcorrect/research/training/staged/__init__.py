"""Teaching the two-stage student: first to find people, then the flow that restores them."""
