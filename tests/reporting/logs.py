import json

from testbed.made_up import write


def staged_log(folder, steps, changes):
    """One group of 3 in 4 a step. The band is 0.1 to 0.8, and its upper end falls by 0.25 at each of the changes."""
    folder.mkdir(exist_ok=True)
    write(folder / "groups.jsonl", [{"id": "a", "step": step, "rewards": [1, 1, 1, 0]} for step in steps])
    stages = [
        {"step": step, "event": "stage", "stage": n, "band": [0.1, round(0.8 - n / 4, 2)]}
        for n, step in enumerate((steps[0], *changes))
    ]
    (folder / "curriculum.json").write_text(json.dumps({"version": 1, "schedule": stages}))
    return folder
