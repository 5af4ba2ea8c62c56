"""One module for each table beside `transactions`."""
