"""Alembic runs this file, with the connection that `Database.migrate` gives it."""

from alembic import context

from hub.store.tables.base import Table

# The metadata lends migrations its way of naming constraints.
context.configure(connection=context.config.attributes["connection"], target_metadata=Table.metadata)
context.run_migrations()
