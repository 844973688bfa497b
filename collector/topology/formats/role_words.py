"""What lab tools call the roles."""

from collector.model.catalogue import Role
from collector.parsing.tables import column_key

_WORDS = {
    **{role.value: role for role in Role},
    **dict.fromkeys(("server", "client", "compute"), Role.HOST),
    **dict.fromkeys(("tor", "exit", "borderleaf", "leave", "torrouter"), Role.LEAF),
    "superspine": Role.CORE,
}


def role_from_word(word: object) -> Role | None:
    key = column_key(word) if isinstance(word, str) else ""
    return _WORDS.get(key) or _WORDS.get(key.removesuffix("s"))
