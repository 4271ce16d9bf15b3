"""Every error that Parley raises on purpose, sorted by whose fault it is."""


class ParleyError(Exception):
    """The root. Its message is written for a person and needs no traceback."""


class InputError(ParleyError, ValueError):
    """The caller's own input is wrong. The message names the place and the cause."""


class LimitError(InputError):
    """The input is past a limit in `limits`, which the message names."""


class SheetError(InputError):
    """A sheet is malformed, or could not score an option. For its owner's eyes only."""


class CheckFailed(ParleyError):
    """Someone else's data did not verify.

    `code` is a fixed word that programs can match. `culprit` is the member or role at fault,
    or None when the evidence names nobody.
    """

    def __init__(self, code: str, detail: str, culprit: str | None = None) -> None:
        super().__init__(code, detail, culprit)
        self.code = code
        self.detail = detail
        self.culprit = culprit

    def __str__(self) -> str:
        return f"{self.detail} (at fault: {self.culprit})" if self.culprit else self.detail
