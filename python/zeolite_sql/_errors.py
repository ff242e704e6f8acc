"""The exception for whatever the engine refuses or fails to do."""


class Error(Exception):
    """A failure, with Spark's error class, such as `DIVIDE_BY_ZERO`, and where known its place.

    `span` is the start and the end of that place, as indexes into `statement`.
    """

    __module__ = "zeolite_sql"

    def __init__(
        self, error_class: str, message: str, statement: str | None = None, span: tuple[int, int] | None = None
    ) -> None:
        super().__init__(error_class, message, statement, span)
        self.error_class = error_class
        self.message = message
        self.statement = statement
        self.span = span

    @property
    def line(self) -> int | None:
        """The line of the place, from 1."""
        return self.statement.count("\n", 0, self.span[0]) + 1 if self.statement and self.span else None

    @property
    def column(self) -> int | None:
        """The first character of the place in its line, from 1."""
        return self.span[0] - self.statement.rfind("\n", 0, self.span[0]) if self.statement and self.span else None

    def __str__(self) -> str:
        title = f"[{self.error_class}] {self.message}"
        if not (self.statement and self.span and self.line and self.column):
            return title
        margin = f"line {self.line}: "
        line = self.statement.split("\n")[self.line - 1].replace("\t", " ")
        carets = "^" * max(1, min(self.span[1] - self.span[0], len(line) - self.column + 1))
        return f"{title}\n{margin}{line}\n{' ' * (len(margin) + self.column - 1)}{carets}"
