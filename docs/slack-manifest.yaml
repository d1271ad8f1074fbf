display_information:
  name: newsposts
  description: Asks editors to approve news posts.
features:
  bot_user:
    display_name: newsposts
    always_online: false
oauth_config:
  scopes:
    bot:
      - chat:write        # cards and alerts
      - groups:history    # reactions, in a private channel
      - channels:history  # the same, in a public one
      - reactions:read    # the full list of who reacted
      - groups:read       # lets `newsposts doctor` tell whether the channel is private
      - channels:read
settings:
  org_deploy_enabled: false
  token_rotation_enabled: false
