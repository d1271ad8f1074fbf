"""What comes in from Slack: clicks, reactions and typed commands."""
