record:
echo:
fail:
slow:
