"""Writing BGZF: gzip in blocks, which an index can point into.

ISA-L compresses them twenty times as fast as htslib's default does, to files that are about 1.7 times as large.
"""

import struct
from collections.abc import Iterable
from pathlib import Path

from isal import isal_zlib

from ..vcf import BGZF_END

BLOCK_BYTES = 0xFF00  # of text, as in htslib; even text that does not compress then fits in a block
_HEAD = BGZF_END[:16]  # up to the block's size


def write_bgzf(path: Path, pieces: Iterable[bytes]) -> None:
    """Write the pieces end to end, and then the end-of-file block."""
    with path.open("wb") as file:
        waiting = bytearray()
        for piece in pieces:
            waiting += piece
            while len(waiting) >= BLOCK_BYTES:
                file.write(_block(waiting[:BLOCK_BYTES]))
                del waiting[:BLOCK_BYTES]
        file.write(_block(waiting) + BGZF_END if waiting else BGZF_END)


def _block(text: bytearray) -> bytes:
    body = isal_zlib.compress(text, wbits=-15) + struct.pack("<II", isal_zlib.crc32(text), len(text))
    return _HEAD + struct.pack("<H", len(_HEAD) + 2 + len(body) - 1) + body
