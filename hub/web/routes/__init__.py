"""The routes, a module for each subject. The app includes the `router` of every module here."""
