"""A read-only Model Context Protocol server, whose tools call the methods of `Project`."""
