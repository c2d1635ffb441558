"""An order desk: it opens an Order for each Request, and lets others change an open order's quantity.

python examples/order-desk/desk.py
ordo pub Request/shop/eu/17 '{"sku":"pen","qty":5}'
ordo edit Order/desk/eu/17 '{"qty":8}'
"""

import contextlib
import math
import threading
from typing import Any

import ordo

MOST = 1000


def objection(current: dict[str, Any], proposed: object) -> str | None:
    if not isinstance(proposed, dict) or proposed | {"qty": 0} != current | {"qty": 0}:
        return "only qty may change"
    if type(qty := proposed.get("qty")) is not int or not 1 <= qty <= MOST:
        return f"qty must be 1 to {MOST}"
    return None


def answer_edits(requests: ordo.EditRequests) -> None:
    for request in requests:
        if reason := objection(request.current, request.proposed):
            request.reject(reason)
        else:
            request.accept()


def open_orders(client: ordo.Client) -> None:
    for event in client.subscribe("Request"):
        if event.kind == "message" and isinstance((request := event.message).payload, dict):
            topic = f"Order/desk/{request.header.topic_group}/{request.header.topic_id}"
            # A restart meets the cached requests again, and must leave their orders as they were edited.
            with contextlib.suppress(ordo.ConflictError):
                client.publish(
                    topic, request.payload, cause=request, if_sequence=0, editable=True, cache_mode="CACHE_FOREVER"
                )


def main() -> None:
    with ordo.Client(application="desk", timeout=math.inf) as client:
        threading.Thread(target=answer_edits, args=(client.edit_requests(),), daemon=True).start()
        open_orders(client)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
