"""The schema, a module for each subject. Times are Unix seconds. Every change here needs a migration."""

from hub.discovery import modules_of

# Tables name one another in their foreign keys, so whoever uses one needs them all.
modules_of(__name__)
