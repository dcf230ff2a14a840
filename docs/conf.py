"""Sphinx's settings for the manual. `.ci/docs` builds it.

The site's source is the whole repository, so that links to the reports work there as they do in the
plain files. The navigation follows the lists in index.md, and reference_pages.py fills reference/.
"""

import re
import sys
from pathlib import Path

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS))

project = html_title = "facebench"
root_doc = "docs/index"
source_suffix = ".md"
include_patterns = ["*.md", "docs/**", "reports/**", "plugins/facebench-deep/README.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "reference_pages"]

myst_heading_anchors = 3
myst_enable_extensions = ["fieldlist"]
smartquotes = False  # It would turn the two hyphens of an option into a dash.
suppress_warnings = [
    "myst.header",  # A pinned report starts at its second level of headings.
    "ref.python",  # Sphinx takes an attribute's shape, such as (height, width), for a type.
]

default_role = "code"
autodoc_default_options = {"members": True, "imported-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
add_module_names = False
toc_object_entries_show_parents = "hide"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False

html_theme = "furo"
html_copy_source = html_use_index = False
html_show_copyright = False


def _toctree(*lines):
    return "\n\n```{toctree}\n:hidden:\n" + "\n".join(lines) + "\n```\n"


def _add_navigation(app, page, source):
    """Make each section of index.md a section of the sidebar. Only a report may be left out."""
    if page == root_doc:
        for section in source[0].split("\n## ")[1:]:
            links = re.findall(r"^- \[(.+?)]\((.+?)\.md\)", section, re.MULTILINE)
            entries = [f"{title} <{path}>" for title, path in links]
            source[0] += _toctree(f":caption: {section.splitlines()[0]}", *entries)
    elif page.startswith("reports/"):
        source[0] = "---\norphan: true\n---\n" + source[0]


def setup(app):
    """Register the navigation with Sphinx."""
    app.connect("source-read", _add_navigation)
