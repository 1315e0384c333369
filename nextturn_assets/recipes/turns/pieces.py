"""Works out which records are pieces of one chat, as in ShareGPT's `ID_OFFSET`, and gives each chat its own id."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nextturn_assets.engine.tables import Mask, as_array, codes_of, ledger, run_starts, with_columns

_PIECE_ID = r"(?s)^(?P<stem>.+)_(?P<offset>0|[1-9]\d{0,5})$"


class Piece(NamedTuple):
    row: int
    stem: str
    offset: int
    size: int
    first: int
    last: int
    """Hashes of its first message and its last."""
    user: str | None

    @property
    def end(self) -> int:
        return self.offset + self.size


def chains_of(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """The pieces of one stem, in order of offset, as unbroken stretches. Empty if they only look like pieces."""
    chains = [[pieces[0]]]
    for before, piece in pairwise(pieces):
        shares_one = piece.offset == before.end - 1 and piece.offset > before.offset and piece.first == before.last
        if piece.user != before.user or (piece.offset < before.end and not shares_one):
            return []
        if piece.offset > before.end:
            chains.append([])
        chains[-1].append(piece)
    # Serial numbers such as ticket_120 and ticket_340 contradict nothing, but they are nearly all gaps.
    gaps, joins = len(chains) - 1, len(pieces) - len(chains)
    return chains if gaps <= joins + _spare_gaps(pieces[0]) else []


def _spare_gaps(first: Piece) -> int:
    """A stem such as `QWJhYvA` names one chat, however few of its pieces a sample kept. `ticket` may name them all."""
    stem = first.stem
    if any(map(str.isdigit, stem)) or not (stem.islower() or stem.isupper() or stem.istitle()):
        return 30
    return 3 if first.offset == 0 else 1


def plan_chats(records: pa.Table) -> tuple[pa.Table, pa.Table]:
    """From each record's id, user and outline: the records that make up each chat, in order, and the ledger.

    A row of the plan has its record's `position` and `bytes`, whether it `opens` a chat, and whether it `repeats` the
    message before it. One that opens a chat has its `conversation_id`, its `stem`, and whether a `gap_follows` it.
    """
    records = with_columns(records, position=np.arange(len(records)))
    records, repeated = _without_repeats(records)
    ids, size = records["conversation_id"], len(records)
    opener, offsets = np.arange(size), np.zeros(size, np.int64)
    repeats, gap_follows, has_stem, renamed = (np.zeros(size, dtype=bool) for _ in range(4))
    parts = pc.extract_regex(ids, _PIECE_ID)
    for _, pieces in groupby(_pieces(records, parts), attrgetter("stem")):
        chains = chains_of(list(pieces))
        for chain in chains:
            row = chain[0].row
            has_stem[row], renamed[row], gap_follows[row] = True, chain[0].offset == 0, chain is not chains[-1]
            for before, piece in pairwise(chain):
                opener[piece.row], offsets[piece.row], repeats[piece.row] = row, piece.offset, piece.offset < before.end

    opens, stems = opener == np.arange(size), pc.struct_field(parts, "stem")
    names = _unique(pc.if_else(renamed, stems, ids), opens, records["digest"])
    plan = {
        "position": records["position"],
        "bytes": records["bytes"],
        "opens": opens,
        "repeats": repeats,
        "conversation_id": names,
        "stem": pc.if_else(has_stem, stems, None),
        "gap_follows": gap_follows,
    }
    joined = ledger(ids.filter(~opens), "joined", names.take(opener[~opens]))
    return pa.table(plan).take(np.lexsort([offsets, opener])), pa.concat_tables([repeated, joined])


def _without_repeats(records: pa.Table) -> tuple[pa.Table, pa.Table]:
    codes, _ = codes_of(ids := records["conversation_id"])
    order = np.lexsort([digests := np.asarray(records["digest"]), codes])
    kept = np.zeros(len(records), dtype=bool)
    kept[order[run_starts(codes[order]) | run_starts(digests[order])]] = True
    return records.filter(kept), ledger(ids.filter(~kept), "repeated_record")


def _pieces(records: pa.Table, parts: pa.ChunkedArray) -> list[Piece]:
    columns = {
        "row": np.arange(len(records)),
        "stem": pc.struct_field(parts, "stem"),
        "offset": pc.struct_field(parts, "offset").cast(pa.int64()),
        **{name: records[name] for name in ("count", "first", "last", "user_id_hash")},
    }
    table = pa.table(columns).filter(pc.field("stem").is_valid() & (pc.field("count") > 0))
    table = table.sort_by([("stem", "ascending"), ("offset", "ascending")])
    return list(map(Piece, *(column.to_pylist() for column in table.columns)))


def _unique(ids: pa.ChunkedArray, opens: Mask, digests: pa.ChunkedArray) -> pa.Array:
    """An id that different chats share gains the start of each one's digest."""
    codes, distinct = codes_of(ids)
    shared = opens & (np.bincount(codes[opens], minlength=len(distinct))[codes] > 1)
    pairs = zip(ids.filter(shared).to_pylist(), digests.filter(shared).to_pylist(), strict=True)
    names = [f"{id}#{digest:016x}" for id, digest in pairs]
    # Among 100,000 chats of one id, two are likely to agree in eight digits.
    uses = Counter(name[:-8] for name in names)
    names = [name if uses[name[:-8]] > 1 else name[:-8] for name in names]
    return pc.replace_with_mask(as_array(ids), shared, pa.array(names, pa.string()))
