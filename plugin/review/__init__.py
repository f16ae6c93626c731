"""What review needs besides its widgets: the stored decisions, the queue and the direction of a change."""
