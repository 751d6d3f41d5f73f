from rig.beside_core import instantiate, ripresa  # noqa: F401
from rig.simulated_home import home  # noqa: F401
