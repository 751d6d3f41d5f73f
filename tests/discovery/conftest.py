from rig.beside_core import instantiate, ripresa  # noqa: F401
