"""What the add-on does so that it works with no configuration."""

import logging
from pathlib import Path

from ripresa.language.names import is_flow_file
from ripresa.settings import Settings, SettingsError

log = logging.getLogger(__name__)

EXAMPLE = Path(__file__).with_name("welcome.yaml")


def prepare_flows_folder(settings: Settings, *, first_start: bool) -> None:
    if not settings.in_addon:
        return
    # The image has no such folder, so it exists only if Supervisor mounted it. Making one would
    # put the user's flows in the container, which is thrown away at each restart.
    if not settings.flows.is_dir():
        raise SettingsError(
            f"Supervisor did not mount the add-on's config folder at {settings.flows}. Update"
            " Supervisor to a release from July 2026 or later, then start Ripresa again."
        )
    if first_start and not any(is_flow_file(file.name) for file in settings.flows.iterdir()):
        (settings.flows / EXAMPLE.name).write_bytes(EXAMPLE.read_bytes())
        log.info("Put an example flow, %s, in the add-on's config folder.", EXAMPLE.name)
