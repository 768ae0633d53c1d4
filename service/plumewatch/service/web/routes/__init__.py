"""The addresses that the service answers, by subject."""
