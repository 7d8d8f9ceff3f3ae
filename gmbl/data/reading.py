"""From a table to the rows of a data set, and the story of how they were read.

All rows that any schema could use go into a store. The data set is a view of some of them.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gmbl.data.coding import Coded, blank_schema, code_table, with_units
from gmbl.data.frames import decode
from gmbl.data.roles import Key, Roles, match_roles, with_names, with_sparse_inputs
from gmbl.data.schema import Schema
from gmbl.data.store import Store, View, can_recode, recode, usable_rows
from gmbl.data.summary import level_notices, reading_notices
from gmbl.data.table import Table
from gmbl.errors import GmblError


class Story(NamedTuple):
    """How a table was read."""

    roles: Roles
    ignored: list[str]
    notices: list[str]

    @classmethod
    def of(cls, table: Table, roles: Roles, coded: Coded) -> "Story":
        ignored = [table.names[position] for position in roles.ignored]
        return cls(roles, ignored, reading_notices(table, roles, coded))


class Stories(NamedTuple):
    """One for each choice of the gaps that are kept."""

    complete: Story
    input_gaps: Story
    output_gaps: Story

    def under(self, schema: Schema) -> Story:
        if schema.keeps_output_gaps:
            return self.output_gaps
        return self.input_gaps if schema.keeps_gaps else self.complete


class Reading(NamedTuple):
    view: View
    stories: Stories
    table: Table
    group_labels: tuple[Any, Any] | None  # The store's lines, and their groups as text.

    @classmethod
    def of(cls, view: View, stories: Stories, table: Table) -> "Reading":
        if (group := stories.complete.roles.group) is None:
            return cls(view, stories, table, None)
        lines, (codes, levels) = view.store.rows.lines, table.columns[group].labels()
        labels = np.array(levels, object)[codes[np.searchsorted(table.lines, lines)]]
        return cls(view, stories, table, (lines, labels))


def learn(table: Table, roles: Roles, classify: bool, columns: tuple[str, ...]) -> Reading:
    """The complete rows, with a schema of their own. `columns` are for `Schema.columns`."""

    def code(roles: Roles, keeps_gaps: bool) -> Coded:
        schema = replace(blank_schema(table, roles, keeps_gaps), columns=columns)
        return code_table(table, roles, schema, classify=classify, widen=True, advise=True)

    reading = _complete_rows(table, roles, with_sparse_inputs(table, roles), code)
    reading.view.is_open = len(reading.view) == 0
    return reading


def follow(
    table: Table,
    schema: Schema,
    blank: Collection[str] = (),
    group: Key | None = None,
    weight: Key | None = None,
    new_levels: bool = True,
) -> Reading:
    """The rows that a schema can use, coded by it but for its `blank` inputs."""
    table = with_names(table, schema)
    schema = with_units(schema.without(blank), table)
    table, roles, present = match_roles(table, schema, group, weight)

    def code(roles: Roles, keeps_gaps: bool) -> Coded:
        wanted = present.as_given() if keeps_gaps else present
        return code_table(table, roles, wanted, new_levels=new_levels)

    if not schema.keeps_gaps:
        return _complete_rows(table, roles, roles, code)
    given = recode(code(roles, True), schema.as_given())
    input_gaps, output_gaps = _gap_stories(table, roles, given)
    stories = Stories(input_gaps, input_gaps, output_gaps)
    return Reading.of(Store(given).view(schema), stories, table)


def _complete_rows(
    table: Table, roles: Roles, gap_roles: Roles, code: Callable[[Roles, bool], Coded]
) -> Reading:
    coded = code(roles, False)
    story, given = Story.of(table, roles, coded), coded.as_given()
    try:
        if len(coded.x) < len(table) or gap_roles.sparse:
            more = code(gap_roles, True)
            if len(more.x) > len(coded.x):
                given = more
            elif gap_roles.sparse:
                given = given._replace(schema=more.schema, x=more.x)
        stories = Stories(story, *_gap_stories(table, gap_roles, given))
    except GmblError as error:  # Only the complete rows are within our limits.
        refusal = story._replace(notices=[*story.notices, str(error)])
        stories = Stories(story, refusal, refusal)
    left_out: Any = ()
    if len(coded.x) < len(given.x):
        left_out = np.flatnonzero(np.isin(given.lines, coded.lines, invert=True))
    return Reading.of(View(Store(given), coded, left_out), stories, table)


def _gap_stories(table: Table, roles: Roles, given: Coded) -> tuple[Story, Story]:
    """Of the rows that have all their outputs, and of those that have any."""
    with_any = Story.of(table, roles, given)
    if len(given.schema.outputs) == 1:
        return with_any, with_any
    schema = replace(given.schema, keeps_output_gaps=False)
    return Story.of(table, roles, recode(given, schema, usable_rows(given, schema))), with_any


def recoded(
    view: View, story: Story, source: str, schema: Schema, new_levels: bool
) -> tuple[View, Stories]:
    """A view's rows under another schema, in a store of their own."""
    given, held, before = view.store.rows, view.held(), view.rows.schema
    if not (schema.keeps_gaps or before.keeps_gaps):
        dense = tuple(part for part in given.schema.inputs if not part.sparse)
        given = recode(given, replace(given.schema, inputs=dense))
    if not can_recode(given.schema, schema):  # Such as numbers that the schema has as levels.
        table, roles, present = match_roles(decode(given.schema, given.x, given.y, source), schema)
        read = code_table(table, roles, present.as_given(), new_levels=new_levels)
        given, held = given.map(lambda array: array[read.lines - 1]), held[read.lines - 1]
        given = given._replace(schema=read.schema, x=read.x, y=read.y)
    store = Store(recode(given, schema.as_given(), new_levels=new_levels))
    view = store.view(schema, among=None if schema.keeps_gaps else held, new_levels=new_levels)

    names = {part.name for part in schema.inputs + schema.outputs}
    ignored = [part.name for part in before.inputs + before.outputs if part.name not in names]
    story = Story(story.roles, ignored, level_notices(view.rows.schema))
    return view, Stories(story, story, story)
