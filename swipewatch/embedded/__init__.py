"""PostgreSQL and Redis for those who bring none: real servers, private to one data folder."""
