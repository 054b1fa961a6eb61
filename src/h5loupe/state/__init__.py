"""The explorer without a screen: view state, views and the request scheduler."""
