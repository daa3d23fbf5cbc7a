"""Which calls a figure is about."""

from msgspec import Struct


class Selection(Struct, frozen=True):
    """None selects all. Times are seconds since the epoch; `until` is exclusive."""

    since: float | None = None
    until: float | None = None
    project: str | None = None
    """A project's folder, or the last part of its path."""
    agent: str | None = None
    model: str | None = None
    session: int | None = None
    run: str | None = None
    """The tag of one `ctxmeter run`."""

    def where(self) -> tuple[str, list[object]]:
        """An SQL condition on `call` joined with `session`, and its parameters."""
        tests = {
            "call.started >= ?": self.since,
            "call.started < ?": self.until,
            "? IN (session.project, folder_name(session.project))": self.project,
            "session.agent = ?": self.agent,
            "call.model = ?": self.model,
            "session.id = ?": self.session,
            "call.run = ?": self.run,
        }
        chosen = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(chosen) or "1", list(chosen.values())


EVERYTHING = Selection()
CALLS_WITH_SESSIONS = "call JOIN session ON session.id = call.session_id"


def folder_name(project: str) -> str:
    """Transcripts may come from another operating system, so both separators count."""
    return project.replace("\\", "/").rstrip("/").rpartition("/")[2]
