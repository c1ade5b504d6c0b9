"""The console: server-rendered pages behind a login."""
