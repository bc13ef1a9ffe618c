import base64
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import Dataset, Image
from PIL import Image as Picture

from passband.contamination import find_duplicates
from passband.errors import PassbandError
from passband.pools import read_pools, screen
from passband.pools.images import name_of, urls_in
from passband.recipe import Reading
from passband.text.messages import image_part
from tests.building.lab import write_rows

TOOL = {"type": "function", "function": {"name": "lookup", "parameters": {"properties": {"item": {}}}}}
ASKED = {"role": "user", "content": "What does the apple cost?"}


def png(shade=0):
    buffer = io.BytesIO()
    Picture.new("RGB", (2, 2), (shade, 0, 0)).save(buffer, "PNG")
    return buffer.getvalue()


def data_url(shade=0):
    return f"data:image/png;base64,{base64.b64encode(png(shade)).decode()}"


def read(source):
    return read_pools([source], Reading(), need_gold=False)


def text(words):
    return {"type": "text", "text": words}


def stored(shade=0):
    return image_part(name_of(png(shade)))


@pytest.mark.parametrize(
    "columns",
    [
        {"image": png()},
        {"image": {"bytes": png(), "path": "elsewhere.png"}},
        {"images": [{"bytes": png()}], "image_url": "https://example.org/a.png"},
        {"image": "gone.png", "decoded_image": png()},
        {"image": data_url()},
        {"img": base64.b64encode(png()).decode()},
        {"image": Picture.open(io.BytesIO(png()))},
        {"images": json.dumps([data_url()])},
    ],
)
def test_an_image_is_stored_once_however_it_is_given(columns):
    pool = read([{"question": "Count.", "answer": "1", **columns}])
    assert pool[0].prompt == [{"role": "user", "content": [stored(), text("Count.")]}]
    assert pool.images.read(name_of(png())) == png() and "base64" not in str(pool[0].columns)
    assert pool[0].text == "Count." and screen(pool[0]) is None


def test_a_hugging_face_image_column():
    data = Dataset.from_dict({"question": ["Count."], "image": [{"bytes": png()}]}).cast_column(
        "image", Image()
    )
    assert list(urls_in(read(data)[0].prompt)) == [name_of(png())]


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Is <image> darker than <image>?", "images": [png(1), png(2)]},
        {
            "prompt": [
                {
                    "role": "user",
                    "content": [
                        text("Is "),
                        {"type": "image"},
                        text(" darker than "),
                        {"type": "image", "text": None},
                        text("?"),
                    ],
                }
            ],
            "images": [png(1), png(2)],
        },
        {
            "prompt": [
                {
                    "role": "user",
                    "content": [
                        text("Is "),
                        image_part(data_url(1)),
                        text(" darker than "),
                        {"type": "image", "image": png(2)},
                        text("?"),
                    ],
                }
            ]
        },
    ],
)
def test_images_stand_where_the_prompt_puts_them(row):
    (message,) = read([row])[0].prompt
    assert message["content"] == [text("Is "), stored(1), text(" darker than "), stored(2), text("?")]


def test_paths_start_at_the_pool_and_only_images_are_read(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "fig.png").write_bytes(png())
    (tmp_path / "notes.png").write_text("not for the server")
    (tmp_path / "notes.txt").write_text("not for the server")
    pictures = [
        "fig.png",
        "images/fig.png",
        "gone.png",
        "notes.png",
        f"file://{tmp_path}/notes.txt",
        "a\0.png",
    ]
    rows = [{"Question": "<image> Area?", "Answer": 3, "Picture": name} for name in pictures]
    pool = read(write_rows(tmp_path / "pool.jsonl", rows))
    assert [list(urls_in(prompt.prompt)) for prompt in pool] == [[name_of(png())]] * 2 + [[]] * 4
    assert [removal and removal.reason for removal in map(screen, pool)] == [None] * 2 + ["needs_image"] * 4
    assert "gone.png" in screen(pool[2]).detail and pool[2].columns == {"Picture": "gone.png"}


def test_a_web_address_is_passed_on_and_not_fetched():
    (prompt,) = read([{"question": "Count.", "images": ["http://127.0.0.1:1/a"]}])
    assert list(urls_in(prompt.prompt)) == ["http://127.0.0.1:1/a"]


@pytest.mark.parametrize(
    "row",
    [
        {"question": "<image> and <image>", "images": [png()]},
        {"question": "<image> Count.", "image": None},
        {"question": "Count.", "image": "data:image/png;base64,A"},
        {"question": "<video> Count.", "videos": ["clip.mp4"]},
        {"prompt": [{"role": "user", "content": [{"type": "image"}, text("Count.")]}]},
        {
            "prompt": [
                {"role": "user", "content": [{"type": "input_audio", "input_audio": {}}, text("Count.")]}
            ]
        },
    ],
)
def test_a_row_is_never_left_without_a_part_of_it(row):
    assert screen(read([row | {"answer": "1"}])[0]).reason == "needs_image"


@pytest.mark.parametrize(
    "columns",
    [
        {"Picture": "NONE"},
        {"image": {"bytes": None, "path": None}},
        {"image": "python:3.12"},
        {"tools": "saw"},
    ],
)
def test_other_values_under_those_names_stay_columns(columns):
    (prompt,) = read([{"question": "Count.", **columns}])
    assert (prompt.prompt, prompt.columns, prompt.tools) == ("Count.", columns, None)


@pytest.mark.parametrize(
    "columns",
    [
        {"tools": [TOOL]},
        {"tools": json.dumps([TOOL])},
        {"tools": [json.dumps(TOOL)]},
        {"functions": [TOOL["function"]]},
        {"tools": [{"name": "lookup", "input_schema": TOOL["function"]["parameters"]}]},
        {"responses_create_params": {"input": [ASKED], "tools": [{"type": "function", **TOOL["function"]}]}},
    ],
)
def test_tools_are_read_into_openais_form(columns):
    assert read([{"prompt": [ASKED], **columns}])[0].tools == [TOOL]


def test_parquet_does_not_give_one_tool_the_parameters_of_another(tmp_path):
    tools = [[{"name": n, "parameters": {"properties": {n: {"type": "string"}}}}] for n in "ab"]
    pq.write_table(pa.table({"question": ["One?", "Two?"], "tools": tools}), tmp_path / "pool.parquet")
    assert [[prompt.tools[0]["function"]] for prompt in read(tmp_path / "pool.parquet")] == tools


CALL = {"name": "lookup", "arguments": {"item": "apple"}}


@pytest.mark.parametrize(
    "turns",
    [
        [
            {"role": "assistant", "tool_calls": [{"type": "function", "function": CALL}]},
            {"role": "tool", "content": 10},
        ],
        [{"from": "function_call", "value": json.dumps(CALL)}, {"from": "observation", "value": "10"}],
        [
            {"type": "function_call", "call_id": "c", **CALL},
            {"type": "function_call_output", "call_id": "c", "output": "10"},
        ],
        [
            {"role": "assistant", "function_call": CALL},
            {"role": "function", "content": "10"},
            {"role": "assistant", "content": "It is 10."},
        ],
    ],
)
def test_earlier_calls_and_results_stay_in_the_prompt(turns):
    _, call, result = read([{"messages": [ASKED, *turns]}])[0].prompt
    function = {"name": "lookup", "arguments": '{"item": "apple"}'}
    assert call["tool_calls"] == [{"id": result["tool_call_id"], "type": "function", "function": function}]
    assert (result["role"], result["content"]) == ("tool", "10")


def test_a_call_without_a_name_is_refused():
    with pytest.raises(PassbandError, match="tool call has no `name`"):
        read([{"messages": [ASKED, {"role": "assistant", "tool_calls": [{}]}, ASKED], "answer": "1"}])


def test_tools_results_and_images_tell_rows_apart():
    def history(result, id):
        call = {"role": "assistant", "tool_calls": [{"id": id, "function": CALL}]}
        return {"prompt": [ASKED, call, {"role": "tool", "content": result}]}

    rows = [
        {},
        {"tools": [TOOL]},
        {"image": png(1)},
        {"image": png(2)},
        history("ten", "a"),
        history("Ten!", "a"),
    ]
    rows += [{"image": data_url(2)}, history("ten", "b"), {"tools": [TOOL["function"]]}]
    pool = read([{"prompt": [ASKED], "answer": "10", **row} for row in rows])
    assert not any("~" in prompt.id for prompt in pool[:6])
    found = {at: removal.match["id"] for at, removal in find_duplicates(pool).items()}
    assert found == {6: pool[3].id, 7: pool[4].id, 8: pool[1].id}
