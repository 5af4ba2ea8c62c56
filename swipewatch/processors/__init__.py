"""Card processors that call us directly. Each has an adapter, which only maps its formats to `messages`."""
