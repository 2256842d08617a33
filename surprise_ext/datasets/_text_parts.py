"""A folder of delimited files, read as one. Each has its own header, and names match them up."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from .._core.checks import shown
from .._core.lazy import pa
from .._data.schema import Schema
from ._sample import SAMPLE_ROWS, Sample, first_blocks, text_sample, with_least, with_shape
from ._source import BadFile, NoRows, Part, naming_errors, read_blocks
from ._text import Chunk, Text


class TextParts:
    """`sample` stands for them all. A column that a part lacks is empty there."""

    def __init__(self, parts: list[Part], schema: Schema) -> None:
        self.parts: list[tuple[Part, Sample]] = []
        for part in parts:
            with (
                naming_errors(part.name),
                suppress(NoRows),  # a day without orders
                closing(read_blocks(part.path, schema)) as blocks,
            ):
                self.parts.append((part, text_sample(first_blocks(blocks), schema)))
        if not self.parts:
            raise NoRows("its files are all empty.")
        first = self.parts[0][1]
        self.is_uniform = all(
            sample.header == first.header and not part.keys for part, sample in self.parts
        )
        self._check_shapes()
        self.sample = self._join_samples()

    def _check_shapes(self) -> None:
        first_part, first = self.parts[0]
        for part, sample in self.parts:
            names = [name for name in sample.header if name]
            if sample.sep != first.sep:
                cause = f"has the separator {sample.sep!r}, and {first_part.name} {first.sep!r}"
            elif not self.is_uniform and not (sample.has_names and len(set(names)) == len(names)):
                cause = "has no header of distinct names, by which to match it with the others"
            elif not sample.header and sample.padded != first.padded:
                cause = f"has {sample.padded} columns, and {first_part.name} {first.padded}"
            else:
                continue
            raise BadFile(f"{part.name} {cause}. Write all files alike, or move it out.")

    def _join_samples(self) -> Sample:
        """Each part gives some of the rows, so that a column that fills up later is seen."""
        first, share = self.parts[0][1], math.ceil(SAMPLE_ROWS / len(self.parts))
        if self.is_uniform:
            rows = [row for _, sample in self.parts for row in sample.rows[:share]]
            return replace(first, rows=rows)
        names = [name for _, sample in self.parts for name in sample.header]
        header = list(dict.fromkeys(names + [key for part, _ in self.parts for key in part.keys]))
        rows = []
        for part, sample in self.parts:
            for row in sample.rows[:share]:
                cells = part.keys | dict(zip(sample.header, row, strict=False))
                rows.append([cells.get(name) or "" for name in header])
        return Sample(header, rows, first.sep, first.skip, len(header))

    def chunks(self, schema: Schema) -> Iterator[Chunk]:
        """Yield the fields of each role, part after part."""
        for part, sample in self.parts:
            with naming_errors(part.name), closing(read_blocks(part.path, schema)) as blocks:
                places, constants = self._locate(schema, part, sample)
                own = with_least(with_shape(replace(schema, places=places), sample), sample)
                for chunk in Text(blocks, sample.sep, list(places.values())).chunks(own):
                    texts = {
                        role: pa.repeat(text, len(chunk.lines)) for role, text in constants.items()
                    }
                    yield Chunk(chunk.texts | texts, chunk.lines, part)

    def _locate(
        self, schema: Schema, part: Part, sample: Sample
    ) -> tuple[dict[str, int], dict[str, str]]:
        """Return the place of each role that a part stores, and the one text of each other role."""
        if self.is_uniform:
            return dict(schema.places), {}
        places, constants = {}, {}
        for role, place in schema.places.items():
            name = schema.header[place]
            if name in sample.header:
                places[role] = sample.header.index(name)
            elif name in part.keys or role not in ("user", "item"):
                constants[role] = part.keys.get(name) or ""
            else:
                raise BadFile(f"it has no column {shown(name)}. Add it, or move the file out.")
        return places, constants
