"""Imports a file that was sent to `/import`.

The server keeps nothing between requests: the client sends the file again with each answer, so any worker of
any instance can take any step. `process` starts a process for the request, in which `work` runs the code of
`swipewatch import` and prints `events`.
"""
