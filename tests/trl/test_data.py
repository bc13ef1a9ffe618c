import passband.trl
from passband import Curriculum
from passband.trl.data import rows_of
from tests.building.lab import Lab, write_rows
from tests.pools.test_tools_and_images import TOOL, data_url


def by_gold(response, gold):
    """Always right for the gold 1, never for 2, and otherwise half the time."""
    return {"1": True, "2": False}.get(gold, int(response.split()[-1]) % 2 == 0)


def test_buckets_whose_tools_and_images_differ_make_one_dataset(tmp_path):
    other = {"type": "function", "function": {"name": "wait", "parameters": {"type": "object"}}}
    picture = {"type": "image_url", "image_url": {"url": data_url()}}
    contents = ["How many boats?", [picture, {"type": "text", "text": "How many dots?"}], "Which day is it?"]
    rows = [
        {"prompt": [{"role": "user", "content": content}], "answer": str(n), "tools": tools}
        for n, (content, tools) in enumerate(zip(contents, ([TOOL], None, [other]), strict=True), 1)
    ]
    lab = Lab(tmp_path)
    lab.server.respond = lambda prompt, seed: f"Here is thought number {seed}"
    with lab.server:
        lab.build(write_rows(tmp_path / "mixed.jsonl", rows), verifier=by_gold, rollouts=16)
    assert [len(lab.bucket(name)) for name in ("prompts", "always_solved", "never_solved")] == [1, 1, 1]
    data, curriculum = passband.trl.dataset(lab.out), Curriculum.load(lab.out)
    drawn = sorted((data[row] for row in rows_of(curriculum, data).values()), key=lambda row: row["gold"])
    assert [row["tools"] for row in drawn] == [[TOOL], None, [other]]
    assert [[image.size for image in row["images"]] for row in drawn] == [[], [(2, 2)], []]
