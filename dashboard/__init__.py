"""What the screens share: access, the chat view, charts and forms."""
