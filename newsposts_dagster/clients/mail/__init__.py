"""Email, by SMTP or Resend."""
