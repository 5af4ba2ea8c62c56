"""All Redis: the response cache, and the fan-out of alerts and live queries."""
