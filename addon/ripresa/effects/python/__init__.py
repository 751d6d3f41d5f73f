"""Python actions, which run in processes of their own."""
