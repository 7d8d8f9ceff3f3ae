"""A study's declarations as a whole, and how those that are typed change the stored ones."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from gmbl.data.text import find_name
from gmbl.errors import GmblError
from gresp.spec.assumptions import Distribution, GroupBy, OfResponses, WeightBy
from gresp.spec.declarations import (
    OPTIONS,
    Aim,
    BlockBy,
    ChooseFrom,
    Declaration,
    Encoding,
    Measure,
    OfColumn,
    Vary,
)
from gresp.spec.tables import Attachment

_Kind = TypeVar("_Kind", bound=Declaration)
_OfColumn = TypeVar("_OfColumn", bound=OfColumn)
_OfResponses = TypeVar("_OfResponses", bound=OfResponses)


class StudySpec:
    """Raises `GmblError` where declarations contradict each other. Everything keeps their order.

    A column with a goal is among the `responses` unless it is a factor, and is `implied` if nothing
    else says that it is measured. `former_levels` are those of stored factors that an option
    replaced, which rules may still name.
    """

    def __init__(
        self,
        declarations: Iterable[Declaration] = (),
        former_levels: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.former_levels = former_levels or {}
        self._by_key: dict[Hashable, Declaration] = {}
        self._roles: dict[str, str] = {}
        for declaration in declarations:
            self._declare(declaration)
        self.factors, self.goals = self.by_name(Vary), self.by_name(Aim)
        self.block = self.one(BlockBy)
        self.implied = self.goals.keys() - self._roles.keys()
        for name in self.goals.keys() - self.factors.keys():
            _require_one_role(name, self._roles.get(name, Measure.role), Measure.role)
        self.responses = [
            each.name
            for each in self.all(OfColumn)
            if isinstance(each, Measure) or (isinstance(each, Aim) and each.name in self.implied)
        ]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StudySpec) and set(self.options()) == set(other.options())

    def all(self, kind: type[_Kind]) -> list[_Kind]:
        return [each for each in self._by_key.values() if isinstance(each, kind)]

    def one(self, kind: type[_Kind]) -> _Kind | None:
        return next(iter(self.all(kind)), None)

    def by_name(self, kind: type[_OfColumn]) -> dict[str, _OfColumn]:
        return {each.name: each for each in self.all(kind)}

    def of_response(self, kind: type[_OfResponses], name: str) -> list[_OfResponses]:
        """Those that name this response, or else those that are for all."""
        own = [each for each in self.all(kind) if each.response == name]
        return own or [each for each in self.all(kind) if not each.response]

    def texts(self, kind: type[Declaration]) -> list[str]:
        return [str(each) for each in self._by_key.values() if each.flag == kind.flag]

    @property
    def weights(self) -> list[str]:
        """The columns that give them."""
        return list(self.by_name(WeightBy))

    @property
    def encoding(self) -> str:
        return str(self.one(Encoding) or "utf-8")

    @property
    def candidates(self) -> Attachment | None:
        return listing.table if (listing := self.one(ChooseFrom)) else None

    def options(self) -> list[tuple[str, str]]:
        """As a study file has it: each option's flag and text."""
        spelled = [each for each in self.all(Declaration) if not isinstance(each, Vary | Measure)]
        spelled += [factor for factor in self.factors.values() if factor.origin != "candidates"]
        spelled += map(Measure, self.responses)
        return [(each.flag, str(each)) for each in sorted(spelled, key=_place)]

    def roles(self) -> dict[str, str]:
        """By column: the factors, the block, the groups, the responses, and then the others."""
        roles = self._roles | dict.fromkeys(self.implied, Measure.role)
        first = [*self.factors, *self.by_name(BlockBy), *self.by_name(GroupBy), *self.responses]
        return {name: roles[name] for name in first} | roles

    def columns(self) -> list[str]:
        """Those of a new file. `--response Yield --maximize yield` is one, `t` and `T` are two."""
        plain = [name for name in self.responses if name not in self.goals]
        respelled = {name for name in self.goals if find_name(plain, name) is not None}
        return [name for name in self.roles() if name not in respelled]

    def plus(self, declarations: Iterable[Declaration]) -> "StudySpec":
        return self._with([*self._by_key.values(), *declarations])

    def with_columns(self, factors: Iterable[Vary], responses: Iterable[str]) -> "StudySpec":
        """With just these factors and responses, in this order."""
        others = [each for each in self.all(Declaration) if not isinstance(each, Vary | Measure)]
        return self._with([*factors, *map(Measure, responses), *others])

    def of_columns(self) -> "StudySpec":
        """Only what it takes to read and write the runs file."""
        factors = [replace(factor, origin="runs") for factor in self.factors.values()]
        kinds = (BlockBy, GroupBy, WeightBy, Distribution, Encoding)
        others = [each for each in self.all(Declaration) if isinstance(each, kinds)]
        return StudySpec([*factors, *map(Measure, self.responses), *others])

    def spelled_as(self, columns: Sequence[str]) -> "StudySpec":
        """This study with each name in the spelling of the column that it matches."""

        def respelled(each: Declaration) -> Declaration:
            if (
                isinstance(each, OfResponses)
                and (at := find_name(columns, each.response)) is not None
            ):
                each = replace(each, response=columns[at])
            if isinstance(each, OfColumn) and (index := find_name(columns, each.name)) is not None:
                return each if each.name == columns[index] else replace(each, name=columns[index])
            return each

        return self._with(map(respelled, self._by_key.values()))

    def with_tables(self, change: Callable[[Attachment], Attachment]) -> "StudySpec":
        return self._with(each.with_table(change) for each in self._by_key.values())

    def changed_by(self, typed: "StudySpec") -> "StudySpec":
        """This study with what `typed` names replaced, and all else kept."""
        roles, news = self.roles(), typed.all(Declaration)
        recast = {name for name, role in typed.roles().items() if roles.get(name, role) != role}
        recast -= typed.implied & self.factors.keys()  # A goal leaves a factor a factor.
        kept = {
            key: stored
            for key, stored in self._by_key.items()
            if not (isinstance(stored, OfColumn) and stored.name in recast)
            and (key in typed._by_key or not any(new.drops(stored) for new in news))
        }
        kept |= {new.key: new.over(kept[new.key]) if new.key in kept else new for new in news}
        return StudySpec(kept.values(), {name: f.levels for name, f in self.factors.items()})

    def _with(self, declarations: Iterable[Declaration]) -> "StudySpec":
        return StudySpec(declarations, self.former_levels)

    def _declare(self, declaration: Declaration) -> None:
        if earlier := self._by_key.get(declaration.key):
            declaration.check_after(earlier)
        if isinstance(declaration, OfColumn) and (role := declaration.role):
            _require_one_role(
                declaration.name, self._roles.setdefault(declaration.name, role), role
            )
        self._by_key[declaration.key] = declaration


def _require_one_role(name: str, first: str, second: str) -> None:
    if first != second:
        raise GmblError(f"{name} cannot be both {first} and {second}. Give it one role.")


def _place(declaration: Declaration) -> int:
    """Goals of all kinds stay in their order, since the first is the one that is shown first."""
    return list(OPTIONS).index("maximize" if isinstance(declaration, Aim) else declaration.flag)
