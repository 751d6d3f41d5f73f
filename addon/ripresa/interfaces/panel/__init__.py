"""The HTTP interface: `/health`, the API that the command line uses, and the panel."""
