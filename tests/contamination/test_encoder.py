import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from passband import PassbandError
from passband.contamination import find_duplicates, find_leaks, leaks, workers
from passband.contamination.cache import Cache
from passband.contamination.encoder import Embeddings, PretrainedEncoder
from passband.recipe import Matching
from passband.recipe.matching import MINILM
from tests.contamination.material import (
    CLEAN,
    ENZYME,
    FERRY,
    FERRY_IN,
    FERRY_REWORDED,
    Letters,
    prompts,
    suite,
)

PLAIN = Matching(matcher="plain")


def test_a_vector_depends_on_neither_its_batch_nor_the_cache(cache_folder):
    alone = Embeddings(MINILM)([CLEAN[6]])
    warm = Embeddings(MINILM)([CLEAN[6]])
    shutil.rmtree(cache_folder)
    among_others = Embeddings(MINILM)([FERRY * 9, CLEAN[6], "x"])[1:2]
    assert np.array_equal(alone, warm)
    assert np.array_equal(alone, among_others)


def test_a_text_is_embedded_once_for_each_revision_of_the_encoder():
    def embedded(encoder, *rows):
        find_leaks(prompts(*rows), [suite(FERRY)], PLAIN, encoder=encoder)
        return encoder.seen

    assert embedded(Letters("1"), CLEAN[0]) == [FERRY, CLEAN[0]]
    assert embedded(Letters("1"), CLEAN[0], CLEAN[1]) == [CLEAN[1]]
    assert embedded(Letters("2"), CLEAN[0]) == [FERRY, CLEAN[0]]
    assert embedded(Letters(), CLEAN[0]) == embedded(Letters(), CLEAN[0]) == [FERRY, CLEAN[0]]


def test_another_threshold_reuses_the_scores_and_another_row_does_not(monkeypatch):
    pool, suites = prompts(FERRY_REWORDED, *CLEAN), [suite(FERRY)]
    cold = find_leaks(pool, suites, Matching())
    monkeypatch.setattr(leaks, "match_on_evidence", lambda *_: 1 / 0)
    assert find_leaks(pool, suites, Matching()).record == cold.record
    assert find_leaks(pool, suites, Matching(leak_threshold=1)).removed == {} != cold.removed
    with pytest.raises(ZeroDivisionError):
        find_leaks(pool[1:], suites, Matching())


def test_the_encoder_is_not_loaded_when_the_words_decide():
    found = find_leaks(prompts(FERRY, CLEAN[3]), [suite(FERRY)], Matching(encoder="/no/such/folder"))
    assert (list(found.removed), found.record.embedded) == ([0], 0)


def test_an_encoder_is_read_from_a_folder(tmp_path):
    for role, name in [("weights", "model.onnx"), ("tokenizer", "tokenizer.json")]:
        (tmp_path / name).symlink_to(PretrainedEncoder(MINILM)._files[role])
    assert np.array_equal(Embeddings(str(tmp_path))([FERRY]), Embeddings(MINILM)([FERRY]))


def test_an_encoder_with_only_safetensors_weights_gives_the_vectors_of_its_onnx_export():
    pytest.importorskip("transformers")
    texts = [FERRY, ENZYME]
    assert np.allclose(
        Embeddings("sentence-transformers/all-MiniLM-L6-v2")(texts), Embeddings(MINILM)(texts), atol=1e-3
    )


@pytest.mark.parametrize(
    "files", [[], ["model.onnx", "tokenizer.json"], ["model.safetensors", "tokenizer.json"]]
)
def test_an_encoder_that_cannot_load_is_refused(tmp_path, files):
    for name in files:
        (tmp_path / name).write_text("junk")
    with pytest.raises(PassbandError, match=r"Cannot load the encoder.*--encoder"):
        find_leaks(prompts(*CLEAN), [suite(FERRY)], Matching(matcher="plain", encoder=str(tmp_path)))


def test_an_encoder_that_returns_nonsense_is_refused():
    class Broken:
        def encode(self, texts):
            return [[float("nan")] for _ in texts]

    with pytest.raises(PassbandError, match="finite"):
        find_leaks(prompts(*CLEAN), [suite(FERRY)], PLAIN, encoder=Broken())


def test_a_damaged_cache_costs_only_a_warning(cache_folder, caplog):
    before = find_leaks(prompts(FERRY, *CLEAN), [suite(FERRY)], PLAIN, encoder=Letters("1")).record
    for file in cache_folder.iterdir():
        file.write_bytes(b"junk" * 1000)
    assert find_leaks(prompts(FERRY, *CLEAN), [suite(FERRY)], PLAIN, encoder=Letters("1")).record == before
    assert "PASSBAND_CACHE" in caplog.text


def test_writers_share_a_cache_and_it_forgets_the_oldest(caplog):
    keys = [bytes([number]) for number in range(40)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda key: Cache("shared", most=40).put({key: key}), keys))
    assert Cache("shared", most=40).get(keys) == {key: key for key in keys}
    Cache("shared", most=1).put({b"new": b""})
    assert Cache("shared", most=1).get([*keys, b"new"]) == {b"new": b""}
    assert not caplog.text


def test_worker_processes_give_the_same_result(cache_folder, monkeypatch):
    pool, suites = prompts(*CLEAN, FERRY_REWORDED, *FERRY_IN.values(), *CLEAN), [suite(FERRY, ENZYME)]
    here = find_leaks(pool, suites, Matching()), find_duplicates(pool)
    shutil.rmtree(cache_folder)
    monkeypatch.setattr(workers, "CHUNK_ROWS", 3)
    monkeypatch.setattr(workers, "MAX_CHUNKS_IN_PROCESS", 1)
    there = find_leaks(pool, suites, Matching())
    assert (there.removed, there.record, find_duplicates(pool)) == (here[0].removed, here[0].record, here[1])
    assert len(there.removed) == 4
