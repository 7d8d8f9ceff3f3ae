"""Gmstrings, the short names of local models: `L24:93--9`, `E35:FN:{0}9[0,15]`."""

import math
import operator
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gmbl.data.schema import Input, Schema
from gmbl.errors import GmblError

MODELS = "ALCEQ"
TREE_MODES = "SMF"
MAX_TERMS = 2_000
MAX_INPUTS = 10_000

WIDTHS = {"0": 0.0, **{str(code): 2.0 ** (code - 9) for code in range(1, 9)}, "9": math.inf}
SCALES = {"-": None, "0": 0.0, **{str(code): 2.0 ** (code - 9) for code in range(1, 10)}}

# Free widths and scales stay where the square of their ratio is an ordinary float.
_LEAST, _MOST = 1e-30, 1e30
_SETTING = re.compile(r"(.)\[([^\[\]]*)\]")
_INDEX = re.compile(r"[0-9]{1,9}")


@dataclass(frozen=True)
class Gmstring:
    """A local model. Every instance is valid: bad fields raise GmblError."""

    model: str
    width: float  # 0 is no kernel, infinity is one global fit
    neighbors: int
    tree: str = "S"
    time: bool = False
    scales: tuple[float | None, ...] = ()  # None is an unused input
    open_ended: bool = False  # `{c}` read without data: the last scale is for all further inputs

    def __post_init__(self) -> None:
        if self.model not in tuple(MODELS):
            raise GmblError(f"the model must be A, L, C, E or Q, not {self.model!r}")
        if self.tree not in tuple(TREE_MODES):
            raise GmblError(f"the tree mode must be S, M or F, not {self.tree!r}")
        if not isinstance(self.neighbors, int) or not 0 <= self.neighbors < 2**62:
            raise GmblError(f"neighbors must be a whole number, 0 or more, not {self.neighbors}")
        if self.width not in (0, math.inf) and not _LEAST <= self.width <= _MOST:
            raise GmblError(
                f"the width must be 0, inf, or between {_LEAST} and {_MOST}, not {self.width}"
            )
        for scale in self.scales:
            if scale and not _LEAST <= scale <= _MOST:
                raise GmblError(f"a scale must be 0 or between {_LEAST} and {_MOST}, not {scale}")
        if self.width == 0 and self.neighbors == 0:
            raise GmblError("with smooth 0 and 0 neighbors no row counts; raise one of the two")

    @classmethod
    def parse(cls, text: str, inputs: int | None = None) -> "Gmstring":
        """Read a gmstring for data with so many inputs, or for any data if None."""
        try:
            return _parse(text.strip(), inputs)
        except GmblError as error:
            shown = text if len(text) <= 60 else text[:57] + "..."
            raise GmblError(f"gmstring {shown!r}: {error}. See `gmbl help gmstring`") from None

    def override(
        self,
        neighbors: int | None = None,
        width: float | None = None,
        scales: Sequence[float | None] | None = None,
    ) -> "Gmstring":
        """Replace parts with free values, which need not have a code."""
        try:
            count = self.neighbors if neighbors is None else operator.index(neighbors)
            width = self.width if width is None else float(width)
            free = None if scales is None else tuple(s if s is None else float(s) for s in scales)
        except (TypeError, ValueError):
            raise GmblError(
                "neighbors must be a whole number, the width a number, and scales a list of numbers"
            ) from None
        if free is None:
            return replace(self, neighbors=count, width=width)
        if len(free) != len(self.scales) and not self.open_ended:
            raise GmblError(
                f"give one scale for each of the {len(self.scales)} inputs, not {len(free)}"
            )
        return replace(self, neighbors=count, width=width, scales=free, open_ended=False)

    def used_columns(self, inputs: Sequence[Input]) -> list[int]:
        """The inputs that count: those with a scale, unless they are constant."""
        if len(inputs) != len(self.scales):
            raise GmblError(_count_mismatch(len(self.scales), len(inputs)))
        return [
            column
            for column, (spec, scale) in enumerate(zip(inputs, self.scales, strict=True))
            if scale is not None
            and (len(spec.levels) > 1 if spec.kind == "category" else spec.high > spec.low)
        ]

    def terms(self, schema: Schema) -> int:
        """The number of coefficients of the local model, the constant included."""
        return count_terms(self.model, [schema.inputs[c] for c in self.used_columns(schema.inputs)])

    def __str__(self) -> str:
        """The gmstring, followed by an option for each part that has no code."""
        options = ""
        smooth = _WIDTH_CODES.get(self.width)
        if smooth is None:
            smooth, options = _nearest_code(self.width, "8"), f" --width {self.width!r}"
        if self.neighbors > 9:
            options += f" --neighbors {self.neighbors}"
        if any(scale not in _SCALE_CODES for scale in self.scales):
            options += " --scales " + ",".join("-" if s is None else repr(s) for s in self.scales)
        codes = [_SCALE_CODES.get(s) or _nearest_code(s or 0.0, "9") for s in self.scales]
        mode = f":{self.tree}{'W' if self.time else 'N'}".replace(":SN", "")
        scales = _shorthand(codes, codes[-1]) if self.open_ended else _shortest(codes)
        return f"{self.model}{smooth}{min(self.neighbors, 9)}{mode}:{scales}{options}"


_WIDTH_CODES = {width: code for code, width in WIDTHS.items()}
_SCALE_CODES = {scale: code for code, scale in SCALES.items()}


def count_terms(model: str, used: Sequence[Input]) -> int:
    if model == "A":
        return 1
    numbers = sum(spec.kind != "category" for spec in used)
    levels = sum(len(spec.levels) for spec in used if spec.kind == "category")
    curved = {"L": 0, "C": min(numbers, 1), "E": numbers, "Q": numbers * (numbers + 1) // 2}
    return 1 + numbers + levels + curved[model]


def _parse(text: str, inputs: int | None) -> Gmstring:
    parts = text.split(":")
    if len(parts) not in (2, 3) or len(parts[0]) != 3:
        raise GmblError(
            "expected a model letter, a smooth digit, a neighbors digit, a colon and the scales, "
            "as in L40:{9}"
        )
    model, smooth, neighbors = tuple(parts[0])
    if smooth not in WIDTHS:
        raise GmblError(f"the smooth code must be a digit, not {smooth!r}")
    if neighbors not in "0123456789":
        raise GmblError(f"the number of neighbors must be a digit, not {neighbors!r}")
    mode = parts[1].upper() if len(parts) == 3 and parts[1].isascii() else parts[1]
    if len(parts) == 2:
        mode = "SN"
    if len(mode) != 2 or mode[1] not in "NW":
        raise GmblError(
            "between two colons go a tree letter (S, M or F) and a time letter (N or W), "
            "as in L40:FN:{9}"
        )
    braces = parts[-1].startswith("{")
    codes = _expand(parts[-1], inputs) if braces else list(parts[-1])
    scales = tuple(_scale(code) for code in codes)
    if inputs is not None and len(scales) != inputs:
        raise GmblError(_count_mismatch(len(scales), inputs))
    if inputs is None and not scales:
        raise GmblError("the scales are missing after the colon; {9} uses every input")
    open_ended = braces and inputs is None
    return Gmstring(
        model.upper(), WIDTHS[smooth], int(neighbors), mode[0], mode[1] == "W", scales, open_ended
    )


def _scale(code: str) -> float | None:
    if code not in SCALES:
        raise GmblError(f"a scale must be a digit or '-', not {code!r}")
    return SCALES[code]


def _expand(text: str, inputs: int | None) -> list[str]:
    """The code of each input for `{c}c[i,j]...`; without a count, up to the first unlisted one."""
    if text[2:3] != "}" or _SETTING.sub("", text[3:]):
        raise GmblError("expected one scale in braces, then lists of inputs, as in {-}9[0,3]5[2]")
    _scale(text[1])
    listed = {}
    limit = MAX_INPUTS if inputs is None else inputs
    for code, indices in _SETTING.findall(text[3:]):
        _scale(code)
        for index in map(str.strip, indices.split(",")):
            if not _INDEX.fullmatch(index):
                raise GmblError(
                    f"square brackets hold input numbers and commas, not {index[:12]!r}"
                )
            if int(index) >= limit:
                raise GmblError(f"there is no input {index}: they count from 0 to {limit - 1}")
            listed[int(index)] = code
    count = max(listed, default=-1) + 2 if inputs is None else inputs
    return [listed.get(index, text[1]) for index in range(count)]


def _count_mismatch(scales: int, inputs: int) -> str:
    return (
        f"it has {scales} scale{'s' * (scales != 1)} but the data have {inputs} "
        f"input{'s' * (inputs != 1)}; give one character for each, or {{9}} for all"
    )


def _nearest_code(value: float, highest: str) -> str:
    return str(min(max(round(math.log2(value)) + 9, 1), int(highest)))


def _shorthand(codes: list[str], default: str) -> str:
    text = f"{{{default}}}"
    for code in sorted(set(codes) - {default}, reverse=True):
        text += f"{code}[{','.join(str(i) for i, c in enumerate(codes) if c == code)}]"
    return text


def _shortest(codes: list[str]) -> str:
    spelled = "".join(codes)
    if len(codes) <= 20:
        return spelled
    return min(spelled, _shorthand(codes, Counter(codes).most_common(1)[0][0]), key=len)
