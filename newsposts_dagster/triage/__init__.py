"""Before drafting: judges new items' relevance, and finds those that repeat an event."""
