"""Pack each B-scan as it is acquired, and restore it at the other end of any link."""

from pathlib import Path

import numpy as np

import octmonai

camera = iter(np.load("demo/data/fringes.npy") >> 6)  # stands in for a 6-bit frame grabber
scanner = octmonai.Scanner.load("demo/data/scanner.yaml").at_bits(6)

encoder, decoder, sent = octmonai.Encoder(scanner), octmonai.Decoder(), bytearray()
for bscan in camera:
    packet = encoder.encode(bscan)  # send these bytes, in pieces of any size
    sent += packet
    for codes in decoder.decode(packet):
        image = octmonai.restore(codes, decoder.scanner)
sent += encoder.finish()

Path("visit.octz").write_bytes(sent)  # a saved stream is an ordinary packed file
print(f"{decoder.count} B-scans of {image.shape} in {len(sent):,} bytes")
