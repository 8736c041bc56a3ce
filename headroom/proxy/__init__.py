"""The way of one tool result, from the client's text to the model's view."""
