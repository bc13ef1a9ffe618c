import json

from passband.pools import read_pools
from passband.recipe import Reading


def read(*sources, **settings):
    with read_pools(sources, Reading(**settings)) as pool:
        return list(pool)


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
