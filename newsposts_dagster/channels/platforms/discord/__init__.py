"""Discord, through a bot or a webhook."""
