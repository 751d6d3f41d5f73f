"""The commands that every interface turns its input into."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ripresa.engine.run import Lateness

Name = Annotated[str, Field(min_length=1, max_length=512)]


class Command(BaseModel):
    # Home Assistant's templates turn "123" into a number before it reaches us.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    request_id: Name | None = None
    command_id: Name | None = None
    sent_at: datetime | None = None


class Dispatch(Command):
    flow: Name
    input: dict[str, Any] | None = None
    idempotency_key: Name | None = None


class Answer(Command):
    by: Name | None = None
    comment: Annotated[str, Field(max_length=4000)] | None = None
    token: Name | None = None


class Approve(Answer):
    approval_id: Name


class Deny(Answer):
    approval_id: Name


class Resolve(Answer):
    hold_id: Name
    choice: Name


class RunCommand(Command):
    run_id: Name | None = None
    idempotency_key: Name | None = None
    flow: Name | None = None

    @model_validator(mode="after")
    def _names_a_run(self) -> Self:
        if not (self.run_id or self.idempotency_key or self.flow):
            raise ValueError("give run_id, idempotency_key or flow")
        return self


class Signal(RunCommand):
    name: Name
    data: Any = None


class Cancel(RunCommand): ...


class Pause(RunCommand): ...


class Resume(RunCommand): ...


class Retry(RunCommand): ...


class GetStatus(RunCommand): ...


VERBS: dict[str, type[Command]] = {
    "dispatch": Dispatch,
    "approve": Approve,
    "deny": Deny,
    "signal": Signal,
    "resolve": Resolve,
    "cancel": Cancel,
    "pause": Pause,
    "resume": Resume,
    "retry": Retry,
    "status": GetStatus,
}


@dataclass(slots=True)
class Sender:
    """What the interface, and not the payload, knows about who sent a command."""

    # The names of a person whose login was checked: display name first, then user name and ID.
    user: tuple[str, ...] = ()
    # How long an outage held the command up.
    late: Lateness = field(default_factory=Lateness)
