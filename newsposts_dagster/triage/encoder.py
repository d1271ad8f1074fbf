"""The sentence model: found in a folder, in the Hugging Face cache or on the hub, and loaded once a process."""

import ctypes
import functools
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import numpy as np

from newsposts_dagster.core.text import explain
from newsposts_dagster.rules.story_words import StoryWords
from newsposts_dagster.triage.settings import DuplicateSettings
from newsposts_dagster.triage.window import ComparedStory

TOKENS = 32  # the headline and the start of the summary: more is slower, and measured no better
ANSWER_SECONDS = 15.0  # for the tokenizer, which is small and shows whether the hub can be reached
DOWNLOAD_SECONDS = 180.0
MOST_THREADS = 4
MOST_PIECES = 1.75  # to a word; an English vocabulary cuts other languages finer

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")


class Encoder:
    def __init__(self, folder: Path, multilingual: bool) -> None:
        import onnxruntime
        import tokenizers

        if not (weights := _weights(folder)):
            raise FileNotFoundError(f"it needs {_TOKENIZER} and one of {', '.join(_WEIGHTS)}")
        tokenizer = tokenizers.Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._tokenizer, self._multilingual = tokenizer.compile(), multilingual
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._embed("A model that loads but cannot run must fail here.")

    def encode(self, text: StoryWords) -> bytes | None:
        """One signed byte a dimension, or None for a text that the model cannot read.

        To an English model, all texts in another language look alike.
        """
        if not text.terms or not (self._multilingual or self._reads(text)):
            return None
        return self._embed(f"{text.title}. {text.summary}")

    def _reads(self, text: StoryWords) -> bool:
        if text.foreign:
            return False
        words = [word for word in text.words if word.isalpha()]
        pieces = self._tokenizer.encode(" ".join(words), add_special_tokens=False, truncation=None).ids
        return len(pieces) <= MOST_PIECES * len(words)

    def _embed(self, text: str) -> bytes:
        # One text a call: a quantised model scales by its whole input, so in a batch the neighbours change a vector.
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        vector = output.reshape(-1, output.shape[-1]).mean(axis=0)
        return bytes(np.rint(vector * 127 / np.abs(vector).max()).astype(np.int8))


def read_story(encoder: Encoder | None, id: str, time: datetime, title: str, summary: str) -> ComparedStory:
    text = StoryWords.of(title, summary)
    return ComparedStory(id, time, text, encoder.encode(text) if encoder else None)


@contextmanager
def encoding_ahead(encoder: Encoder | None, stories: Sequence[ComparedStory]) -> Iterator[Iterator[ComparedStory]]:
    """The stories in order, each once it has its vector. The model runs on other cores while the caller works."""

    def encoded(story: ComparedStory) -> ComparedStory:
        story.vector = encoder.encode(story.text) if encoder else None
        return story

    pool = ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1), "sentence model")
    try:
        yield pool.map(encoded, stories) if encoder else iter(stories)
    finally:
        pool.shutdown(cancel_futures=True)


def load_encoder(settings: DuplicateSettings) -> tuple[Encoder | None, str | None]:
    """The model, or why there is none."""
    if settings.sentence_model == "off":
        return None, None
    try:
        return _load(settings.sentence_model, settings.multilingual), None
    except Exception as error:  # the hub client and the runtime each raise many kinds, with no common base
        return None, (
            f'cannot load the sentence model "{settings.sentence_model}", so only words were compared: '
            f"{explain(error, 200)}; check duplicates.sentence_model"
        )


def unload_encoder() -> None:
    _load.cache_clear()
    with suppress(AttributeError):  # only glibc has it, and otherwise keeps what is freed
        ctypes.CDLL(None).malloc_trim(0)


@functools.cache
def _load(name: str, multilingual: bool) -> Encoder:
    folder = Path(os.environ.get("NEWSPOSTS_HOME") or ".").expanduser() / Path(name).expanduser()
    if folder.is_dir() or name.startswith(("/", ".", "~")):
        return Encoder(folder, multilingual)
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(name, _TOKENIZER)
    if isinstance(cached, str) and _weights(Path(cached).parent):
        return Encoder(Path(cached).parent, multilingual)
    folder = _download(name, _TOKENIZER, ANSWER_SECONDS).parent
    from huggingface_hub.errors import RemoteEntryNotFoundError

    for file in _WEIGHTS:
        with suppress(RemoteEntryNotFoundError):
            _download(name, file, DOWNLOAD_SECONDS)
            break
    return Encoder(folder, multilingual)


def _weights(folder: Path) -> Path | None:
    return next((folder / file for file in _WEIGHTS if (folder / file).is_file()), None)


def _download(name: str, file: str, seconds: float) -> Path:
    """The hub client's timeouts and retries can add up to any length, so it runs in a thread that can be left."""
    from huggingface_hub import hf_hub_download

    result = Future[Path]()

    def download() -> None:
        try:
            result.set_result(Path(hf_hub_download(name, file)))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=download, daemon=True).start()
    if not wait([result], seconds).done:
        raise TimeoutError(f"Hugging Face did not send {file} within {seconds:g} seconds")
    return result.result()
