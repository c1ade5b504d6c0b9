"""A roll as people and spreadsheets read it. Nothing here needs the database or a web server."""
