# An example that switches nothing. Edit it or delete it: it will not come back.
#
# 1. Press button.ripresa_welcome_start. A question arrives in your notifications.
# 2. Restart the Ripresa add-on, or the whole machine.
# 3. Press button.ripresa_welcome_approve. The run carries on from where it was.
alias: Welcome
description: Shows an approval surviving a restart.
sequence:
  - approval:
      message: Restart Ripresa now, then approve this. The question will still be waiting.
      timeout: {hours: 24}
  - action: persistent_notification.create
    data:
      title: Ripresa
      message: The run carried on from where it was. Your own flows go beside welcome.yaml.
