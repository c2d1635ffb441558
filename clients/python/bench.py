"""Measures this client against the server at ORDO_SERVER. It publishes 300,000 messages, so give it a spare bus."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import ordo

MANY, FEW, TOPICS = 300_000, 3_000, 100_000
QUOTE = {"bid": 1.0841, "ask": 1.0843, "size": 1_000_000, "venue": "ebs"}


@contextmanager
def rate(what: str, count: int) -> Iterator[None]:
    began = time.perf_counter()
    yield
    print(f"{what:<24}{count / (time.perf_counter() - began):>10,.0f} messages a second")


with ordo.Client() as client:
    with rate("publish", FEW):
        for _ in range(FEW):
            last = client.publish("Bench/py/fx/0", QUOTE)
    with rate("send, then flush", MANY):
        for i in range(MANY):
            client.send(f"Bench/py/fx/{i % TOPICS}", QUOTE)
        client.flush()
    with rate("subscribe, catching up", MANY), client.subscribe("Bench", from_=last + 1) as events:
        for _ in islice(events, MANY):
            pass
    with rate("snapshot", TOPICS):
        snapshot = client.snapshot("Bench")
    with rate("rows", TOPICS):
        snapshot.rows()
