import re
import subprocess
import sys

from support import PACKAGE, PATIENCE, ROOT, python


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
