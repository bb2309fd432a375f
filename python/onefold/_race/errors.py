"""The ways in which a race can fail."""


class RaceError(Exception):
    """Its message is written for the user."""


class WrongAnswer(RaceError):
    """The engines' outputs differ by more than the bound."""
