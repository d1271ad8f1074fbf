display_information:
  name: newsposts
  description: Asks editors to approve news posts.
features:
  bot_user:
    display_name: newsposts
    always_online: false
  shortcuts:
    - name: Compose a post
      type: global
      callback_id: compose
      description: Write a post, and send it for review
  slash_commands:
    - command: /newsposts
      description: Compose a post, pause, resume, submit a link or reopen a story
      usage_hint: compose | status | pause [CHANNEL] | resume [CHANNEL] | submit LINK | reopen ITEM | signin
      should_escape: false
oauth_config:
  scopes:
    bot:
      - chat:write        # cards, answers and alerts
      - commands          # /newsposts
      - groups:history    # reactions, replies and messages, in a private channel
      - channels:history  # the same, in a public one
      - reactions:read    # the full list of who reacted
      - files:write       # shows the very image that will be posted
      - files:read        # fetches the images of a post that is composed in Slack
      - groups:read       # lets `newsposts doctor` tell whether the channel is private
      - channels:read
settings:
  socket_mode_enabled: true    # buttons and /newsposts need no public address
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
