# yaml-language-server: $schema=policy.schema.json
# A preset knows the usual names of tools. Add yours: a tool that it does not know is not checked by its rules.
# Your own `tools`, `rules` and `checks` go in this file too, and have the last word.

include:
