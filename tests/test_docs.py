import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/interface.md"])
def test_the_python_examples_run(page, sign, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sign()[0].save("sign.jpg", quality=95)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)), {})
    assert "BREAD" in capsys.readouterr().out.upper()
