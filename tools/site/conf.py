"""Sphinx's settings for the site. `tools/build_site.py` prepares its sources."""

project = html_title = "hsilib"
extensions = ["myst_nb"]
suppress_warnings = ["myst.header", "toc.not_included", "misc.highlighting_failure", "myst-nb.lexer"]

myst_enable_extensions = ["amsmath", "dollarmath"]
myst_heading_anchors = 6
myst_update_mathjax = False  # it would keep MathJax 2 out of the page
nb_execution_mode = "off"
nb_render_markdown_format = "myst"  # for the tables and links in computed prose
nb_code_prompt_show, nb_code_prompt_hide = "Show the code", "Hide the code"

html_theme = "sphinx_book_theme"
html_theme_options = {
    "use_download_button": False,
    "use_fullscreen_button": False,
    "navbar_persistent": [],
    "footer_content_items": [],
}
html_context = {"default_mode": "light"}  # the figures are on white
html_static_path = ["static"]
html_css_files = ["course.css"]
html_js_files = ["course.js"]
html_copy_source = False
