"""The formats of forum sources. To add one, write a module with a FORMAT and list it here."""

from nextturn_assets.sources.forums import convokit, pushshift, table

FORMATS = (*convokit.FORMATS, *pushshift.FORMATS, table.FORMAT)
