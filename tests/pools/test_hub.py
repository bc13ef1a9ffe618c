import hashlib
import io
import json
import os
import random
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

CARD = {
    "license": "cc-by-4.0",
    "configs": [
        {
            "config_name": name,
            "data_files": [{"split": split, "path": f"{name}/{split}.csv"} for split in ("train", "test")],
        }
        for name in ("easy", "hard")
    ],
}
BRANCHES = {"main": "a" * 40, "old": "b" * 40}
LARGE = {}
"""Files that stand in for the usual ones."""


def files_at(commit):
    files = {"README.md": f"---\n{yaml.safe_dump(CARD)}---\n# Sums\n"}
    for name in ("easy/train", "easy/test", "hard/train", "hard/test"):
        files[f"{name}.csv"] = f"question,answer\n{name} at {commit[0]}?,007\n"
    return {name: text.encode() for name, text in files.items()} | LARGE


class StandInHub(BaseHTTPRequestHandler):
    """The part of the Hub's HTTP API that serves one dataset, lab/sums."""

    def answer(self):
        if self.server.down:
            self.close_connection = True
            return None
        prefix, found, rest = unquote(urlsplit(self.path).path).partition("/datasets/lab/sums")
        action, revision, name = [*rest.strip("/").split("/", 2), "", ""][:3]
        commit = BRANCHES.get(revision or "main", revision)
        asked = unquote(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        if not found or commit not in BRANCHES.values():
            return self.send(404, b"{}", {"X-Error-Code": "RevisionNotFound" if found else "RepoNotFound"})
        files = files_at(commit)
        entries = [
            {"type": "file", "path": path, "size": len(data), "oid": "0"} for path, data in files.items()
        ]
        entries += [{"type": "directory", "path": path, "oid": "0"} for path in ("easy", "hard")]
        if not prefix and name in files:
            tag = hashlib.sha1(files[name]).hexdigest()
            if part := self.headers.get("Range"):
                first, last = map(int, part.removeprefix("bytes=").split("-"))
                return self.send(206, files[name][first : last + 1], {})
            return self.send(200, files[name], {"X-Repo-Commit": commit, "ETag": f'"{tag}"'})
        if action == "paths-info":
            body = [entry for entry in entries if f"paths={entry['path']}&" in f"{asked}&"]
        elif action == "tree" and name in ("", "easy", "hard"):
            deep = "recursive=true" in self.path.lower()
            body = [e for e in entries if e["path"].rpartition("/")[0] == name or (deep and not name)]
        elif prefix and action in ("", "revision"):
            body = {
                "id": "lab/sums",
                "sha": commit,
                "cardData": CARD,
                "siblings": [{"rfilename": f} for f in files],
            }
        else:
            return self.send(404, b"{}", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        return self.send(200, json.dumps(body).encode(), {})

    def send(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.server.sent += len(body)
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = answer

    def log_message(self, *_):
        pass


# The Hub's libraries read their address as they are imported, so one fresh process reads every case.
SCRIPT = """
import json, sys
from passband import PassbandError
from passband.pools import read_pools, read_suites
from passband.recipe import Reading
found = {}
for source in sys.argv[1:]:
    try:
        pool, [suite] = read_pools([source], Reading()), read_suites([source], Reading())
        facts = ("location", "revision", "config", "split", "card_license")
        found[source] = [pool[0].prompt, pool[0].gold, suite.items[0].prompt]
        found[source] += [getattr(pool.origins[0], name) for name in facts]
    except PassbandError as error:
        found[source] = str(error)
print(json.dumps(found))
"""
MAIN, OLD = "hf:lab/sums::config=easy", "hf:lab/sums@old::config=hard::split=test"
MISTAKES = {
    "hf:lab/sums": "'easy', 'hard'",
    "hf:lab/sums::config=easy::split=dev": "train, test",
    "hf:lab/sums::config=easy::revision=gone": "Revision Not Found",
    "hf:lab/nothing": "Check the name",
}


PINNED = f"hf:lab/sums@{BRANCHES['main']}::config=easy"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandInHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        environment |= {"HF_HOME": str(tmp_path_factory.mktemp("hub")), "HF_HUB_DISABLE_TELEMETRY": "1"}
        environment |= {
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "HF_HUB_ETAG_TIMEOUT": "300",
            "HF_HUB_DOWNLOAD_TIMEOUT": "300",
        }

        def run(*arguments, down=False, **variables):
            server.down, server.sent = down, 0
            command = [sys.executable, *arguments]
            done = subprocess.run(
                command, env=environment | variables, capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, done.stderr
            return done.stdout, done.stderr, server.sent

        yield run
        server.shutdown()


@pytest.fixture(scope="module")
def hub(python):
    def read(*sources, **options):
        printed, notes, _ = python("-c", SCRIPT, *sources, **options)
        return json.loads(printed), notes

    return read


@pytest.fixture(scope="module")
def results(hub):
    return hub(MAIN, OLD, *MISTAKES)[0]


@pytest.mark.parametrize("outage", [{"down": True}, {"HF_HUB_OFFLINE": "1"}])
def test_what_was_read_once_is_read_again_without_the_hub(hub, results, outage):
    never_read = "hf:lab/sums::config=hard"
    again, notes = hub(MAIN, OLD, PINNED, never_read, **outage)
    assert [again[MAIN], again[OLD], again[PINNED]] == [results[MAIN], results[OLD], results[MAIN]]
    assert f"cannot be reached. Reading commit {BRANCHES['main']}" in notes
    assert "Cannot fetch" in again[never_read]


def test_a_branch_that_moved_is_followed(hub, results, monkeypatch):
    source = "hf:lab/sums@moving::config=easy"
    for branch in ("main", "old"):
        monkeypatch.setitem(BRANCHES, "moving", BRANCHES[branch])
        assert hub(source)[0][source][0] == f"easy/train at {BRANCHES[branch][0]}?"


def test_a_branch_is_pinned_to_its_commit_and_the_licence_comes_from_the_card(results):
    facts = ["hf:lab/sums", BRANCHES["main"], "easy", "train", "cc-by-4.0"]
    assert results[MAIN] == ["easy/train at a?", "007", "easy/test at a?", *facts]


def test_revision_config_and_split_choose_the_rows(results):
    facts = ["hf:lab/sums", BRANCHES["old"], "hard", "test", "cc-by-4.0"]
    assert results[OLD] == ["hard/test at b?", "007", "hard/test at b?", *facts]


@pytest.mark.parametrize(("source", "message"), MISTAKES.items())
def test_a_mistake_names_what_the_hub_has(results, source, message):
    assert message in results[source]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_inspect_fetches_only_the_start_of_a_large_split(python, monkeypatch, suffix):
    noise = random.Random(0)
    rows = [
        {"question": f"Row {n}?", "answer": str(n), "pad": noise.randbytes(200).hex()} for n in range(30_000)
    ]
    pq.write_table(pa.Table.from_pylist(rows), parquet := io.BytesIO())
    data = parquet.getvalue() if suffix == "parquet" else "\n".join(map(json.dumps, rows)).encode()
    name, files = f"easy/large.{suffix}", [{"split": "train", "path": f"easy/large.{suffix}"}]
    monkeypatch.setitem(LARGE, name, data)
    monkeypatch.setitem(CARD, "configs", [{"config_name": "default", "data_files": files}])
    monkeypatch.setitem(BRANCHES, suffix, hashlib.sha1(suffix.encode()).hexdigest())
    shown, _, sent = python("-m", "passband", "inspect", f"hf:lab/sums@{suffix}")
    assert "lab/sums: the first 1,000 rows" in shown
    assert "Row 2?" in shown
    assert sent < len(data) / 2
