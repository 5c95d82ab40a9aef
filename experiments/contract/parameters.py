"""The parameters of masks, algorithms and simulations, and the checking of what users give for them."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ...storage.errors import InputError, check_keys


class Parameters(BaseModel):
    """Each field can be swept. Its description is what users read in the results and the docs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Auto = Literal["auto"]  # the product chooses from the data, and the results record the choice
Count = Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_not_boolean)]
Whole = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_not_boolean)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_not_boolean)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_not_boolean)]
Fraction = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_not_boolean)]
Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]  # family = 12


Model = TypeVar("Model", bound=BaseModel)
Spelling = Callable[..., str]  # takes the keywords `key` and `value`


def in_label(model: type[Parameters], values: Mapping[str, object]) -> list[str]:
    """Name what a scenario's label shows: the main parameters that are set, and others that are not at the default."""
    given = {name: field for name, field in model.model_fields.items() if values.get(name) is not None}
    return [name for name, field in given.items() if field.repr or values[name] != field.default]


def known_keys(model: type[BaseModel], table: Iterable[str]) -> list[str]:
    """List the keys that `table` may have: the model's fields, and its own if the model takes any further ones."""
    further = table if model.model_config.get("extra") == "allow" else ()
    return [*model.model_fields, *further]


def validate(
    model: type[Model],
    table: Mapping[str, object],
    folder: Path = Path(),
    spelling: Spelling = "{key} = {value!r}".format,
) -> Model:
    """Check the user's `table` against `model`, and raise InputError at its first mistake.

    Its paths are relative to `folder`, which validators find in their context. `spelling` quotes a key and its value
    as the user wrote them.
    """
    check_keys(table, known_keys(model, table))
    values = dict(table)
    for name, value in table.items():
        annotation = model.model_fields[name].annotation if name in model.model_fields else None
        if isinstance(value, str) and Path in (annotation, *get_args(annotation)):
            values[name] = folder / os.path.expanduser(value)  # noqa: PTH111 (pathlib's raises where ~NAME is no user)
    try:
        return model.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        raise InputError(_explain(error, table, spelling)) from None


def _explain(error: ValidationError, table: Mapping[str, object], spelling: Spelling) -> str:
    first = error.errors()[0]
    if first["type"] == "missing":
        return f"{first['loc'][0]} is missing"
    # A value that may be of several types fails once for each.
    problems = [problem["msg"] for problem in error.errors() if problem["loc"][:1] == first["loc"][:1]]
    reasons = [text.removeprefix("Value error, ").removeprefix("Input ") for text in problems]
    why = ", or ".join(dict.fromkeys(reasons))
    if not first["loc"]:
        return why
    key = str(first["loc"][0])
    return f"{spelling(key=key, value=table[key])}: {why}"
