"""Forum sources, with one module for each format."""

from nextturn_assets.sources.forums import convokit, pushshift, table

FORMATS = (*convokit.FORMATS, *pushshift.FORMATS, table.FORMAT)
