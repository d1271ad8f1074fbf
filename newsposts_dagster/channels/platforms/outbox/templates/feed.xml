<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>urn:newsposts:outbox:{{ channel }}</id>
  <title>{{ channel }}</title>
  <author><name>{{ channel }}</name></author>
  <updated>{{ updated.isoformat() }}</updated>
  {%- for post in posts %}
  <entry>
    <id>urn:uuid:{{ post.key }}</id>
    <title type="text">{{ post.text.strip().splitlines()[0] | truncate(80) }}</title>
    <link href="{{ post.link }}"/>
    <published>{{ post.posted_at.isoformat() }}</published>
    <updated>{{ (post.edited_at or post.posted_at).isoformat() }}</updated>
    <content type="text">{{ post.text }}</content>
  </entry>
  {%- endfor %}
</feed>
