"""Handing the stretches of the output to the workers."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..running.fixed_work import FixedWork
from ..running.work import Call, Landing, Portion
from ..worker.applying import Results, in_turn
from ..worker.replies import Fault


class StretchWork(FixedWork[int, Any]):
    """A function for each stretch, by its number. Those of a section go to one worker, while there is work for all."""

    def __init__(
        self,
        functions: Mapping[int, Callable[[], object]],
        sections: Sequence[Hashable],
        look: Callable[[], None],
        *,
        is_last: bool,
    ) -> None:
        self._functions, self._sections = functions, sections
        self._gone_out: set[int] = set()  # one that comes back goes alone, so that a fault can be laid to it
        super().__init__([self._call([number]) for number in functions], look, is_last=is_last)

    def _call(self, numbers: list[int]) -> Call[int, Any]:
        return Call(numbers, partial(in_turn, {number: self._functions[number] for number in numbers}))

    def take(self, portion: Portion, *, ahead: bool) -> Call[int, Any] | None:
        call = super().take(portion, ahead=ahead)
        if call is None or call.tasks[0] in self._gone_out:
            return call
        numbers, section = list(call.tasks), self._sections[call.tasks[0]]
        while self._waiting and len(numbers) < portion.tasks and self._sections[self._waiting[0].tasks[0]] == section:
            numbers += self._waiting.popleft().tasks
        self._gone_out.update(numbers)
        return self._call(numbers)

    def faults_in(self, result: Results) -> Mapping[int, Fault]:
        return result.faults

    def enter(self, landing: Landing[int, Any]) -> None:
        done = {} if landing.result is None else landing.result.done
        for number in reversed(landing.call.tasks):
            call = replace(self._call([number]), seconds=landing.call.seconds)
            super().enter(replace(landing, call=call, result=done.get(number), again=landing.again & {number}))
