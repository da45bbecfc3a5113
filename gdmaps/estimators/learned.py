"""Fitted attributes, which are read from the fitted model."""

from collections.abc import Callable
from typing import Any, Self, overload

from sklearn.utils.validation import check_is_fitted

from gdmaps.errors import InputError
from gdmaps.model.fitted import FittedModel


class Learned[Value](property):
    """A read-only attribute such as `skill_`. It is absent before a fit, and where it is None."""

    def __init__(self, read: Callable[[FittedModel[Any]], Value | None]) -> None:
        super().__init__()
        self.read = read

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, estimator: None, owner: type, /) -> Self: ...
    @overload
    def __get__(self, estimator: Any, owner: type | None = None, /) -> Value: ...
    def __get__(self, estimator: Any, owner: type | None = None, /) -> Value | Self:
        if estimator is None:
            return self
        check_is_fitted(estimator)
        if (value := self.read(estimator.fitted_)) is None:
            raise AttributeError(f"This {type(estimator).__name__} has no {self.name!r}.")
        return value


class OfColumns[Value](Learned[Value]):
    """One that runs along the columns, and so is absent under precomputed distances."""

    def __init__(self, read: Callable[[FittedModel[Any]], Value | None]) -> None:
        def checked(fitted: FittedModel[Any]) -> Value | None:
            try:
                fitted.space.schema.require_columns(self.name)
            except InputError as error:
                raise AttributeError(str(error)) from None
            return read(fitted)

        super().__init__(checked)
