"""Letters and confidence for character candidates."""
