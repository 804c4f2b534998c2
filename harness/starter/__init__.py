"""The adapters that `budget-harness init` writes."""

from pathlib import Path
from typing import Literal

from harness.errors import UsageError


def write_starter(path: Path, kind: Literal["guard", "ledger"]) -> None:
    source = Path(__file__).with_name(f"{kind}.py").read_bytes()
    if path.suffix != ".py":
        raise UsageError(f"{path}: an adapter is a Python file. Choose a name that ends in .py.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(source)
    except OSError as error:
        cause = "it exists already" if isinstance(error, FileExistsError) and path.exists() else str(error)
        command = "budget-harness init NAME.py" + (" --ledger" if kind == "ledger" else "")
        raise UsageError(
            f"{path}: cannot write the adapter: {cause}. Choose another name: {command}"
        ) from error
