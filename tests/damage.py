"""Seeded damage to JSON values, for the tests that fuzz a reader or a stored format."""

import json

ODD = [
    None,
    True,
    0,
    -1,
    1e308,
    10**30,
    float("nan"),
    "",
    "x",
    "{",
    "[[]]",
    '{"a": 1}',
    "\ud800",
    "user",
    "tool",
]
ODD += [
    [],
    [None],
    [[]],
    ["x"],
    [{}],
    {},
    {"type": []},
    {"role": {}},
    {"name": 1},
    {"type": "text", "text": {}},
]


def slots(value):
    """Every container with each of its keys."""
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from slots(value[key])


def with_damage(value, rng, edits=1):
    """`value`, in which items are lost, added, or replaced by odd ones or by others of its own."""
    for _ in range(edits):
        places = list(slots(value))
        if not places:
            break
        (holder, key), (other, other_key) = rng.choice(places), rng.choice(places)
        action = rng.randrange(4)
        if action == 0:
            del holder[key]
        elif action == 1 and isinstance(holder, dict):
            holder[str(other_key)] = json.loads(json.dumps(rng.choice([other[other_key], *ODD])))
        else:
            holder[key] = json.loads(json.dumps(rng.choice(ODD) if action == 2 else other[other_key]))
    return value
