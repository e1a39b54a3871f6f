"""A cache of keys and values in pages, so that rows of any length decode in one step.

It is PagedAttention (Kwon et al. 2023) without a kernel of its own. Both products of attention are
weighted sums of rows that lie anywhere in a table, which is what `embedding_bag` computes.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush

import torch

PAGE = 32
"""Tokens."""

States = Sequence[tuple[torch.Tensor, torch.Tensor]]
"""For each layer, keys and values by head, token and dimension."""


class Pages:
    def __init__(self, count: int, prefix: States) -> None:
        """The `prefix` is what all rows open with. It lies apart, where plain products read it."""
        self.prefix = prefix
        # A page of keys is transposed, so that a query weighs its rows.
        self.keys = [k.new_empty(count, len(k), k.size(2), PAGE) for k, _ in prefix]
        self.values = [v.new_empty(count, len(v), PAGE, v.size(2)) for _, v in prefix]
        self.tables: dict[int, list[int]] = {}
        self.lengths: dict[int, int] = {}
        self._users: Counter[int] = Counter()
        self._free = list(range(count))
        """The lowest goes first, since a page that is never touched takes no memory on a CPU."""

    def add(self, paths: dict[int, list[int]], states: States) -> None:
        """Copy each row's nodes out of a prefix tree's states. Rows share their full pages."""
        shared: dict[int, int] = {}
        filled: dict[int, list[int]] = {}
        for row, path in paths.items():
            self.tables[row], self.lengths[row] = [], len(path)
            for start in range(0, len(path), PAGE):
                nodes = path[start : start + PAGE]
                page = shared[nodes[-1]] if nodes[-1] in shared else heappop(self._free)
                if len(nodes) == PAGE:
                    shared[nodes[-1]] = page
                filled[page] = nodes + nodes[-1:] * (PAGE - len(nodes))
                self._lend(page, row)
        pages, sources = self.indices(filled), self.indices(filled.values())
        for layer, (keys, values) in enumerate(states):
            self.keys[layer][pages] = keys[:, sources].permute(1, 0, 3, 2)
            self.values[layer][pages] = values[:, sources].transpose(0, 1)

    def drop(self, row: int) -> None:
        del self.lengths[row]
        for page in self.tables.pop(row):
            self._users[page] -= 1
            if not self._users[page]:
                heappush(self._free, page)

    def extend(self) -> None:
        """Make room for one more token in every row."""
        fresh = []
        for row, length in self.lengths.items():
            if length % PAGE == 0:
                fresh.append(heappop(self._free))
                self._lend(fresh[-1], row)
            self.lengths[row] += 1
        if fresh:
            pages = self.indices(fresh)
            for store in (*self.keys, *self.values):
                store.index_fill_(0, pages, 0)

    def indices(self, numbers: Iterable[int] | Iterable[list[int]]) -> torch.Tensor:
        return torch.tensor(list(numbers), device=self.keys[0].device)

    def _lend(self, page: int, row: int) -> None:
        self.tables[row].append(page)
        self._users[page] += 1


class Step:
    """Attention for one new token of every row. What all layers need is worked out once."""

    def __init__(self, cache: Pages) -> None:
        cache.extend()
        self._cache, tables = cache, list(cache.tables.values())
        self.lengths = cache.indices(cache.lengths.values())
        self._last_pages = cache.indices(table[-1] for table in tables)
        self._last_slots = (self.lengths - 1) % PAGE
        entries = [(p, row, n) for row, table in enumerate(tables) for n, p in enumerate(table)]
        self._pages, self._rows, places = cache.indices(map(list, entries)).T.contiguous()
        tokens = PAGE * places[:, None] + cache.indices(range(PAGE))
        self._mask = torch.where(tokens < self.lengths[self._rows, None], 0, -torch.inf)[:, None]
        self._bags: dict[tuple[int, ...], tuple[torch.Tensor, torch.Tensor]] = {}

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor
    ) -> torch.Tensor:
        """Each is by row, head and dimension, and the query is scaled already."""
        keys, values, rows = self._cache.keys[layer], self._cache.values[layer], self._rows
        keys[self._last_pages, :, :, self._last_slots] = key
        values[self._last_pages, :, self._last_slots] = value
        first_keys, first_values = self._cache.prefix[layer]
        early = _by_key_head(query, first_keys.mT).float()
        late = self._weigh(keys, query.index_select(0, rows)) + self._mask

        # A softmax over each row's prefix and pages together.
        peaks = early.amax(-1) if early.size(-1) else early.new_full(query.shape[:2], -torch.inf)
        peaks.scatter_reduce_(0, rows[:, None].expand(late.shape[:2]), late.amax(-1), "amax")
        early.sub_(peaks[..., None]).exp_()
        late.sub_(peaks.index_select(0, rows)[..., None]).exp_()
        totals = early.sum(-1).index_add_(0, rows, late.sum(-1))
        mixed = _by_key_head(early.to(value.dtype), first_values).float()
        mixed.index_add_(0, rows, self._weigh(values, late).float())
        return mixed.div_(totals[..., None]).to(value.dtype)

    def _weigh(self, store: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        """`weights @ store` for each page in use and each query head, with no copy of a page."""
        (_, key_heads, lines, width), (count, heads, _) = store.shape, weights.shape
        if (shape := (key_heads, heads, lines)) not in self._bags:
            own = self._cache.indices(range(heads)) // (heads // key_heads)
            starts = (self._pages[:, None] * key_heads + own).view(-1, 1) * lines
            wanted = (starts + self._cache.indices(range(lines))).view(-1)
            self._bags[shape] = wanted, torch.arange(0, len(wanted), lines, device=wanted.device)
        sums, *_ = torch.embedding_bag(
            store.view(-1, width),
            *self._bags[shape],
            per_sample_weights=weights.to(store.dtype).view(-1),
        )
        return sums.view(count, heads, width)


def _by_key_head(rows: torch.Tensor, matrices: torch.Tensor) -> torch.Tensor:
    """Multiply each query head's row by the matrix of the key head that it shares."""
    grouped = rows.unflatten(1, (len(matrices), -1)).transpose(0, 1)
    product: torch.Tensor = (grouped.flatten(1, 2) @ matrices).unflatten(1, grouped.shape[1:3])
    return product.transpose(0, 1).flatten(1, 2)
