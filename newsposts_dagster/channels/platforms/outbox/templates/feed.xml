<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:thr="http://purl.org/syndication/thread/1.0">
  <id>urn:newsposts:outbox:{{ channel }}</id>
  <title>{{ channel }}</title>
  <author><name>{{ channel }}</name></author>
  <updated>{{ updated.isoformat() }}</updated>
  {%- for post in posts %}
  <entry>
    <id>urn:uuid:{{ post.key }}</id>
    <title type="text">{{ (post.warning or post.text).strip().splitlines()[0] | truncate(80) }}</title>
    {%- if post.link %}
    <link href="{{ post.link }}"/>
    {%- endif %}
    {%- for image in post.images %}
    <link rel="enclosure" type="{{ image.media_type }}" href="images/{{ image.file }}" title="{{ image.alt }}"/>
    {%- endfor %}
    {%- if post.root %}
    <thr:in-reply-to ref="urn:uuid:{{ post.root }}"/>
    {%- endif %}
    {%- if post.warning %}
    <summary type="text">{{ post.warning }}</summary>
    {%- endif %}
    <published>{{ post.posted_at.isoformat() }}</published>
    <updated>{{ (post.edited_at or post.posted_at).isoformat() }}</updated>
    <content type="text">{{ post.text }}</content>
  </entry>
  {%- endfor %}
</feed>
