"""What the two style transfer tasks share: styles, scores and serving signatures."""
