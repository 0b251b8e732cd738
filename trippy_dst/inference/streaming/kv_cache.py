"""The KV caches. An entry can be evicted at any time, since replaying the history rebuilds it exactly."""

import hashlib
import os
import threading
from collections import Counter, OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from trippy_dst.core.errors import InputError
from trippy_dst.inference.streaming.kv_quantization import EncodedChunk
from trippy_dst.inference.tokenization import UtterancePair

DEFAULT_MAX_BYTES = 800_000_000

EncodedWindow = tuple[EncodedChunk, ...]
"""The chunks in the attention window, oldest first."""


class CacheKey(NamedTuple):
    """Everything that an attention window depends on."""

    network: Hashable
    history_digest: bytes

    @classmethod
    def from_history(cls, network: Hashable, history: Sequence[UtterancePair]) -> CacheKey:
        """Return the key of the window after `network` has encoded the turns of `history`."""
        texts = list(chain.from_iterable(history))
        content = f"{list(map(len, texts))}{''.join(texts)}"
        return cls(network, hashlib.sha256(content.encode(errors="surrogatepass")).digest())


class KVCacheInfo(NamedTuple):
    """The number of cached windows, the memory that they use, and its limit."""

    entry_count: int
    size_bytes: int
    max_bytes: int


@dataclass(slots=True)
class _Entry:
    window: EncodedWindow
    reference_count: int = 0


class ProcessKVCache:
    """A thread-safe LRU cache of attention windows within `max_bytes`. A chunk in several windows counts once."""

    def __init__(self, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self.lock = threading.Lock()
        self._entries: OrderedDict[CacheKey, _Entry] = OrderedDict()
        self._window_counts: Counter[EncodedChunk] = Counter()
        self._chunk_sizes: dict[EncodedChunk, int] = {}
        self._size_bytes, self._max_bytes = 0, max_bytes

    def get_info(self) -> KVCacheInfo:
        """Return the cache's current size and limit."""
        with self.lock:
            return KVCacheInfo(len(self._entries), self._size_bytes, self._max_bytes)

    def set_limit(self, max_bytes: int) -> None:
        """Set the limit to `max_bytes`, and evict the entries beyond it."""
        if isinstance(max_bytes, bool) or not isinstance(max_bytes, (int, float)) or not 0 <= max_bytes < 2**63:
            raise InputError(f"max_bytes must be a finite number of bytes, 0 or more, not {max_bytes!r:.80}")
        with self.lock:
            self._max_bytes = int(max_bytes)
            self._evict_entries()

    def get_window(self, key: CacheKey) -> EncodedWindow | None:
        """Return the window of `key`, or None. Reading does not renew an entry, since its successor is stored next."""
        with self.lock:
            entry = self._entries.get(key)
        return None if entry is None else entry.window

    def store_window(self, key: CacheKey, window: EncodedWindow) -> None:
        """Store `window` as the most recent entry, and add a reference to it. References do not prevent eviction."""
        with self.lock:
            if key not in self._entries:
                self._entries[key] = _Entry(window)
                self._window_counts.update(window)
                for chunk in window:
                    if chunk not in self._chunk_sizes:
                        self._chunk_sizes[chunk] = chunk.estimate_size()
                        self._size_bytes += self._chunk_sizes[chunk]
            self._entries[key].reference_count += 1
            self._entries.move_to_end(key)
            self._evict_entries()

    def release_window(self, key: CacheKey) -> None:
        """Remove a reference to the entry of `key`, and the entry with its last reference."""
        with self.lock:
            if entry := self._entries.get(key):
                entry.reference_count -= 1
                if not entry.reference_count:
                    self._remove_entry(key)

    def _evict_entries(self) -> None:
        while self._entries and self._size_bytes > self._max_bytes:
            self._remove_entry(next(iter(self._entries)))

    def _remove_entry(self, key: CacheKey) -> None:
        for chunk in self._entries.pop(key).window:
            self._window_counts[chunk] -= 1
            if not self._window_counts[chunk]:
                del self._window_counts[chunk]
                self._size_bytes -= self._chunk_sizes.pop(chunk)


PROCESS_KV_CACHE = ProcessKVCache()
if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock, or a partial modification, from a thread that it does not have.
    _lock = PROCESS_KV_CACHE.lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class SessionKVCache:
    """The latest window of a dialogue that is tracked in one call. It is freed with this object."""

    def __init__(self) -> None:
        self._key: CacheKey | None = None
        self._window: EncodedWindow = ()

    def get_window(self, key: CacheKey) -> EncodedWindow | None:
        """Return the window of `key`, or None."""
        return self._window if key == self._key else None

    def store_window(self, key: CacheKey, window: EncodedWindow, previous_key: CacheKey | None) -> None:
        """Store `window` under `key`. It continues the cached window of `previous_key`, if that is not None."""
        self._key, self._window = key, window


class SharedSessionKVCache(SessionKVCache):
    """A session's reference to its latest window in PROCESS_KV_CACHE, where any session with that history finds it.

    The session releases a window when it stores the next one. A window that is never released stays until eviction.
    """

    def get_window(self, key: CacheKey) -> EncodedWindow | None:
        return PROCESS_KV_CACHE.get_window(key)

    def store_window(self, key: CacheKey, window: EncodedWindow, previous_key: CacheKey | None) -> None:
        PROCESS_KV_CACHE.store_window(key, window)
        # Otherwise the caller has replaced the state, and may restore the previous one.
        if previous_key == self._key:
            self.release_window()
        self._key = key

    def release_window(self) -> None:
        """Free the latest window, unless another session references it or it is detached."""
        if (key := self._key) is not None:
            self._key = None
            PROCESS_KV_CACHE.release_window(key)

    def detach_window(self) -> None:
        """Leave the latest window in the cache until it is evicted, for a copy of the session."""
        self._key = None
