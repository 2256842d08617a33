"""A step in building the API pages, which `mkdocs.yml` names."""

import re

import griffe


class ExamplesAsCode(griffe.Extension):
    """Markdown would read a docstring's `>>>` as a quotation, so each example gets a fence."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            example = re.compile(r"^>>> .*(\n.+)*", re.MULTILINE)
            obj.docstring.value = example.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
