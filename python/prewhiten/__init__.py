"""Find faint signals in images and image sequences, and say how detectable they are."""
