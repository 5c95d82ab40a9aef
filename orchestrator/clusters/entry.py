"""What a job script runs: `worker FOLDER DASK_OPTIONS...` or `driver CAMPAIGN PROFILE`. Paths are percent-encoded."""

import os
import sys
from pathlib import Path
from urllib.parse import unquote_to_bytes

KEYS = "keys"  # in the campaign's folder, while a driver runs


def _decode(word: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(word)))


def worker(folder: Path, options: list[str]) -> None:
    """Become a Dask worker that talks TLS, with the certificate in the campaign's `folder`."""
    if "--local-directory" in options:
        at = options.index("--local-directory") + 1
        options[at] = os.path.expandvars(_decode(options[at]).expanduser())  # "$TMPDIR" means this node's
    # Relative paths, since Dask takes one that holds a line break for the certificate itself.
    os.chdir(folder)
    for setting, name in [("CA_FILE", "certificate"), ("WORKER__CERT", "certificate"), ("WORKER__KEY", "key")]:
        os.environ[f"DASK_DISTRIBUTED__COMM__TLS__{setting}"] = f"{KEYS}/{name}.pem"
    os.environ["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] = "True"
    os.execv(sys.executable, [sys.executable, "-P", "-m", "distributed.cli.dask_worker", *options, "--protocol", "tls"])


if __name__ == "__main__":
    role, path, *rest = sys.argv[1:]
    if role == "worker":
        worker(_decode(path), rest)
    else:
        arguments = ["drive", str(_decode(path)), str(_decode(rest[0]))]
        os.execv(sys.executable, [sys.executable, "-P", "-m", "imputesweep", *arguments])
