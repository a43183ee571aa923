"""The only code that runs git. It never writes to the user's repository."""
