"""Files as frames of untyped columns. Libraries decode and split; this decides what they mean."""
