"""REST, the websocket, metrics and the console."""
