from rig.simulated_home import home

__all__ = ["home"]
