"""Feed one message to a long-lived pure-Python msgpack decoder and read it out."""

from msgpack.fallback import Packer, Unpacker

WIRE = Packer().pack({"sensor": 17, "samples": list(range(1000, 1100))})


def setup():
    return Unpacker(raw=False)


def step(decoder):
    decoder.feed(WIRE)
    (message,) = decoder
    assert message["sensor"] == 17
