"""Changing one entry of params.yaml, with the comments around it left where they are."""

from typing import Any

from ruamel.yaml.comments import CommentedBase, CommentedMap
from ruamel.yaml.error import CommentMark
from ruamel.yaml.tokens import CommentToken


def set_entry(params: CommentedMap, section: str, name: str, entry: dict[str, Any]) -> None:
    _hand_on_heading(params, section)
    if not params[section]:
        params[section] = CommentedMap()
    written = params[section].setdefault(name, entry)
    for key in written.keys() - entry.keys():
        del written[key]
    written.update({key: value for key, value in entry.items() if written.get(key) != value})


def remove_entry(params: CommentedMap, section: str, name: str) -> None:
    if name not in (params[section] or {}):
        return
    _hand_on_heading(params, section)
    del params[section][name]
    if not params[section]:
        # ruamel would put a comment between the key and its `{}`, which is not YAML.
        params[section] = {}
        params.ca.items.get(section, [None] * 4)[2:] = None, None


def _hand_on_heading(params: CommentedMap, section: str) -> None:
    """ruamel hangs the comment above a section on the last value of the section before it."""
    following = list(params)[list(params).index(section) + 1 :]
    node = params
    key: str | int = section
    while isinstance(node[key], CommentedBase) and node[key] and not node[key].fa.flow_style():
        node = node[key]
        key = list(node)[-1] if isinstance(node, dict) else len(node) - 1
    comments, slot = node.ca.items.get(key, [None] * 4), 2 if isinstance(node, dict) else 0
    if following and comments[slot]:
        beside, _, below = comments[slot].value.partition("\n")
        comments[slot].value = f"{beside}\n"
        above = params.ca.items.setdefault(following[0], [None] * 4)
        above[1] = [CommentToken(below, CommentMark(0)), *(above[1] or [])] if below else above[1]
