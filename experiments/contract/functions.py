"""Algorithms that no package holds, such as a function in a notebook. They travel to the workers with their code."""

import inspect
import io
import pickle
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeGuard

import cloudpickle
import numpy as np
from pydantic import ConfigDict, create_model

from ...storage.errors import InputError
from .algorithm import Algorithm, Found, Method, Program, Seen
from .fingerprints import Fingerprint, is_users_own
from .parameters import Parameters
from .plugins import with_checksum
from .study import Study

_SWEEPABLE = (bool, int, float, str, Path, type(None))


@dataclass(frozen=True)
class CarriedMethod(Method[Seen, Found]):
    """A method whose algorithm the workers cannot import."""

    code: bytes = field(repr=False)  # the algorithm, pickled by value

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.name, self.code, dict(self.parameters))


def _restore(name: str, code: bytes, values: Mapping[str, Any]) -> CarriedMethod:
    algorithm = _load(code)
    return CarriedMethod(name, algorithm, algorithm.parameters.model_construct(**values), code)


@lru_cache(maxsize=16)  # so that a worker compiles a numba function once
def _load(code: bytes) -> Algorithm:
    algorithm, imported_from = pickle.loads(code)
    sys.path += [folder for folder in imported_from if folder not in sys.path]
    return algorithm


@dataclass(frozen=True)
class Carried:
    """A user's algorithm as it was at one moment."""

    name: str
    algorithm: Algorithm[object, Any]
    code: bytes

    def method(self, parameters: Parameters) -> CarriedMethod:
        """Pair the algorithm with its parameters."""
        return CarriedMethod(self.name, self.algorithm, parameters, self.code)


def is_users_algorithm(value: object) -> TypeGuard[Callable[..., object] | Algorithm]:
    """Tell a function or an Algorithm from the name of one."""
    return isinstance(value, Algorithm) or callable(value)


def name_of(given: Callable[..., object] | Algorithm) -> str:
    """Name an algorithm after its function."""
    function = given.run if isinstance(given, Algorithm) else given
    function = function.func if isinstance(function, partial) else function
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def carry(given: Callable[..., object] | Algorithm, study: Study) -> Carried:
    """Make a plain function or an Algorithm ready for the workers. Its checksum covers all that it refers to."""
    name = name_of(given)
    if name in list(study.algorithms):
        raise InputError(f"{name} is the name of an algorithm already, so give your function another")
    algorithm = given if isinstance(given, Algorithm) else _from_function(name, given, study)
    try:
        fingerprint = Fingerprint(given)
        source = Program(Path(sys.executable), version=fingerprint.checksum[:8], checksum=fingerprint.checksum)
        algorithm = replace(algorithm, program=partial(_as_program, source, algorithm.program))
        return Carried(name, algorithm, _by_value(algorithm, fingerprint))
    except (pickle.PicklingError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name} refers to something that cannot be sent to the workers: {error}") from None


def _as_program(source: Program, find: Callable[[Parameters], Program] | None, parameters: Parameters) -> Program:
    """Give the algorithm's checksum, with that of any file that a parameter names in plain text."""
    words = [value for _, value in parameters if isinstance(value, str)]
    return with_checksum(
        lambda: replace(source, checksum=source.checksum + Fingerprint(words).checksum), find, parameters
    )


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        """Send a notebook's cached function by value too. Pickle would send its name, which no worker knows."""
        if type(obj) is type(_load) and is_users_own(sys.modules[obj.__module__]):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        return super().reducer_override(obj)


def _cached(function: Callable[..., object], options: Mapping[str, Any]) -> Callable[..., object]:
    return lru_cache(**options)(function)


def _by_value(algorithm: Algorithm, fingerprint: Fingerprint) -> bytes:
    """Pickle an algorithm with the code of the user's modules, as it is in memory."""
    registered = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in fingerprint.modules if module.__name__ not in registered]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(code := io.BytesIO()).dump((algorithm, sorted(fingerprint.imported_from)))
        return code.getvalue()
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def _from_function(name: str, function: Callable[..., object], study: Study) -> Algorithm:
    """Make an algorithm of `function(observed, ...)`. Its further arguments are `rng`, and those that can be swept."""
    if study.as_estimate is None:
        raise InputError(f"the {study.name} study takes no plain function; give an imputesweep.Algorithm")
    arguments = list(inspect.signature(function, eval_str=True).parameters.values())
    if not arguments:
        raise InputError(f"{name} should take what is observed as its first argument")
    named = {one.name: one for one in arguments[1:] if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)}
    takes_rng = named.pop("rng", None) is not None
    record = named.pop("parameters", None)
    if record is not None and isinstance(record.annotation, type) and issubclass(record.annotation, Parameters):
        model = record.annotation
    else:
        fields: dict[str, Any] = {key: _field(one) for key, one in named.items() if _can_sweep(one)}
        model = create_model(name, __base__=Parameters, __config__=ConfigDict(protected_namespaces=()), **fields)
    return Algorithm(partial(_call, function, study.as_estimate, takes_rng, record is not None), model)


def _can_sweep(argument: inspect.Parameter) -> bool:
    return argument.default is argument.empty or isinstance(argument.default, _SWEEPABLE)


def _field(argument: inspect.Parameter) -> tuple[object, object]:
    """Give an argument's type and default. Without an annotation, any plain value will do."""
    kind = bool | int | float | str | None if argument.annotation is argument.empty else argument.annotation
    return kind, ... if argument.default is argument.empty else argument.default


def _call(
    function: Callable[..., object],
    as_estimate: Callable[[Any, object], Found],
    takes_rng: bool,
    takes_record: bool,
    observed: object,
    rng: np.random.Generator,
    parameters: Parameters,
) -> Found:
    arguments: dict[str, object] = {"parameters": parameters} if takes_record else dict(parameters)
    if takes_rng:
        arguments["rng"] = rng
    return as_estimate(observed, function(observed, **arguments))
