from rig.simulated_home import home  # noqa: F401
