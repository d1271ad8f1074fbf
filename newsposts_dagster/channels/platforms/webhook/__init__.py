"""A signed webhook, in the Standard Webhooks format."""
