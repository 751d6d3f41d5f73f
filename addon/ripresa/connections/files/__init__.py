"""The user's files. Only child processes touch them, because a call into a hung mount never
returns and only a process can be abandoned. Modules that a child imports stay light."""
