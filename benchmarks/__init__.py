"""The application: metrics, the stem mixer, the run and the command line."""
