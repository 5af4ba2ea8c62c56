"""All SQL, and the connections that it runs on."""
