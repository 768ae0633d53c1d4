"""REST, the websocket, metrics and the live page."""
