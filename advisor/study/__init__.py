"""Fill a knowledge base."""
