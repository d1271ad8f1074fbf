# The demo's config. `newsposts up --demo` writes it afresh, with an empty database, each time.
first_poll: 10

sources:
  - {name: harbour-gazette, url: "$site/harbour-gazette/feed.json"}
  - {name: coast-courier, url: "$site/coast-courier/feed.json"}

editors:
  - {name: you}

channels:
  toots: {kind: outbox, like: mastodon, hashtags: [PortEllery]}
  briefs: {kind: outbox, max_length: 160}
