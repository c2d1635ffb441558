import re
import subprocess
import sys

import pytest
from support import PACKAGE, PATIENCE, ROOT, payloads, python, until

import ordo


def test_the_installed_wheel_runs_the_manuals_first_example_without_pandas(server, tmp_path):
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, PACKAGE], check=True)
    [wheel] = tmp_path.glob("ordo_bus-*-py3-none-any.whl")
    install = ["install", "--isolated", "--no-index", "--no-deps", "--no-compile", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", *install, "--target", site, wheel], check=True)
    assert (site / "ordo" / "py.typed").exists()

    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)[1]
    program = f"import sys\nsys.modules['pandas'] = sys.modules['numpy'] = None\n{example}\nprint(ordo.__file__)"
    output, errors = python(program, server, path=site).communicate(timeout=PATIENCE)
    assert errors == ""
    assert output.splitlines() == ["Quote/ebs/fx/EUR/USD {'bid': 1.0841}", str(site / "ordo" / "__init__.py")]


def test_the_order_desk_goes_on_over_restarts_of_either_side(server, client):
    program = (ROOT / "examples" / "order-desk" / "desk.py").read_text()
    for number in (1, 2):
        with python(program, server) as desk:
            try:
                client.publish(f"Request/shop/eu/{number}", {"sku": "pen", "qty": 5})
                until(lambda number=number: client.snapshot(f"Order/desk/eu/{number}"))
                server.restart()
                client.edit(f"Order/desk/eu/{number}", {"qty": 10 * number}, wait=PATIENCE)
                with pytest.raises(ordo.RejectedError, match="only qty"):
                    client.edit(f"Order/desk/eu/{number}", {"sku": "ink"}, wait=PATIENCE)
            finally:
                desk.kill()
    assert [order["qty"] for order in payloads(client, "Order")] == [5, 10, 5, 20]
