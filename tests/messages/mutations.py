"""Small changes to bytes and to documents."""

ODD_VALUES = [None, True, 0, 2, -1, 2**63, 0.5, "", "Bob", "deadlock", [], [[]], ["Bob"], {}]


def flipped(data, rng, position=None):
    changed = bytearray(data)
    changed[rng.randrange(len(data)) if position is None else position] ^= 1 << rng.randrange(8)
    return bytes(changed)


def mutants(document, others=ODD_VALUES, path=()):
    """Each place with its value replaced, removed, repeated or moved, as (path, document)."""
    for other in others:
        yield path, other
    if isinstance(document, dict):
        yield path, document | {"extra": 1}
        for key, value in document.items():
            rest = {name: item for name, item in document.items() if name != key}
            yield (*path, key), rest
            yield (*path, key), document | {"Cara": value}
            yield (*path, key), document | {"Dan": value}
            yield from (((*path, key), document | {name: value}) for name in rest)
            for place, mutant in mutants(value, others, (*path, key)):
                yield place, document | {key: mutant}
    elif isinstance(document, list):
        yield path, document[::-1]
        for index, value in enumerate(document):
            before, after = document[:index], document[index + 1 :]
            yield (*path, index), before + after
            yield (*path, index), [*document, value]
            for place, mutant in mutants(value, others, (*path, index)):
                yield place, [*before, mutant, *after]
