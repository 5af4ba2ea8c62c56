"""Sign-in through an OpenID Connect provider: its JWTs for the API, and sessions for the console."""
