"""What was read, in the words that both the start of a command and its page use."""

from collections.abc import Mapping, Sequence

from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.data.table.dataset import PassedOver
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted


def sizes_text(split_sizes: Mapping[str, int]) -> str:
    if list(split_sizes) == [UNSPLIT]:
        return f"{counted(split_sizes[UNSPLIT], 'image')} and no splits"
    return listing((f"{name} {size:,}" for name, size in split_sizes.items()), 12)


def passed_over_text(entries: Sequence[PassedOver]) -> str:
    each = (f"{entry['path']} ({counted(entry['count'], 'file')}, {entry['reason']})" for entry in entries)
    return f"Passed over: {listing(each, 5)}."
