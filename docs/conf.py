"""Sphinx's settings. `make docs` builds the manual with them, and neither the build nor a page uses the network."""

import inspect
import re

from sphinx.application import Sphinx

import optiboost

project = "optiboost"
release = optiboost.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_click",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
myst_heading_anchors = 3
highlight_language = "text"
smartquotes = False  # They would turn an option's two hyphens into a dash.

default_role = "py:obj"
autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # The docstrings give the types in words.
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"(demo|make_customers)\.py",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": 3600,
    "show_signature": False,
    "capture_repr": (),
    "notebook_extensions": set(),
}

html_theme = "furo"
html_title = f"optiboost {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_theme_options = {"top_of_page_buttons": []}


def rewrite_repository_links(app: Sphinx, page: str, source: list[str]) -> None:
    """Point links to example scripts and to the changelog at their pages on the site."""
    source[0] = re.sub(r"\]\(\.\./examples/(plot_\w+)\.py\)", r"](gallery/\1.rst)", source[0])
    source[0] = source[0].replace("](../examples)", "](gallery/index.rst)")
    source[0] = source[0].replace("](../CHANGELOG.md)", "](changelog.md)")


def skip_inherited_boilerplate(
    app: Sphinx, what: str, name: str, member: object, skip: bool, options: object
) -> bool | None:
    """Skip a named tuple's fields, and the methods that scikit-learn gives every estimator."""
    is_routing = re.fullmatch(r"set_\w+_request|get_metadata_routing|[gs]et_params", name)
    is_field = (inspect.getdoc(member) or "").startswith("Alias for field number")
    return True if is_routing or is_field else None


def setup(app: Sphinx) -> None:
    app.connect("source-read", rewrite_repository_links)
    app.connect("autodoc-skip-member", skip_inherited_boilerplate)
