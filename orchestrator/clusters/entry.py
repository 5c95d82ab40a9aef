"""What a job script runs. Paths are percent-encoded.

worker FOLDER KEYS ADDRESS,... DASK_OPTIONS...
driver CAMPAIGN PROFILE [FOLDER_OF_THE_SCHEDULERS_COMMANDS]
"""

import os
import socket
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

CERTIFICATE, KEY = "certificate.pem", "key.pem"  # in the folder of a run's keys

_NETWORK = "imputesweep.orchestrator.clusters.network"


def _decode(word: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(word)))


def find_driver(addresses: list[str], keys: Path, patience: float) -> str:
    """Return the first address at which the driver shows the certificate in `keys`. Exit if none does in time."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # the certificate is this run's alone
    try:
        context.load_verify_locations(keys / CERTIFICATE)
        context.load_cert_chain(keys / CERTIFICATE, keys / KEY)
    except OSError as error:
        sys.exit(f"{socket.gethostname()} cannot read the run's certificate in {keys.absolute()}: {error}")
    deadline = time.monotonic() + patience
    seconds = 2.0  # short at first, since a network that drops packets holds up those after it
    while True:
        attempts = ThreadPoolExecutor(len(addresses)).map(partial(_fault_of, context, seconds), addresses)
        faults = []
        for address, fault in zip(addresses, attempts, strict=True):
            if not fault:
                return address
            faults.append(f"{address} ({fault})")
        if time.monotonic() > deadline:
            sys.exit(
                f"{socket.gethostname()} cannot reach the driver at {' or '.join(faults)}; "
                "set `interface` in the profile to a network that the nodes share with the driver's host"
            )
        time.sleep(min(1, patience))
        seconds = min(2 * seconds, 16)


def _fault_of(context: ssl.SSLContext, seconds: float, address: str) -> str:
    """Say why there is no TLS handshake at this address. The answer is empty if there is one."""
    try:
        place = urlsplit(address if "://" in address else f"tls://{address}")
        with socket.create_connection((place.hostname, place.port or 0), seconds) as plain, context.wrap_socket(plain):
            return ""
    except ssl.SSLCertVerificationError:
        return "another program answers"
    except (OSError, ValueError) as error:
        return getattr(error, "strerror", None) or str(error)


def worker(folder: Path, keys: Path, addresses: list[str], options: list[str]) -> None:
    """Become a Dask worker in the campaign's `folder`, which talks TLS with the certificate in `keys`."""
    if "--local-directory" in options:
        at = options.index("--local-directory") + 1
        options[at] = os.path.expandvars(_decode(options[at]).expanduser())  # "$TMPDIR" means this node's
    os.chdir(folder)
    keys = Path(os.path.relpath(keys.resolve()))  # Dask takes a path that holds a line break for the certificate itself
    address = find_driver(addresses, keys, float(options[options.index("--death-timeout") + 1]))
    for setting, name in [("CA_FILE", CERTIFICATE), ("WORKER__CERT", CERTIFICATE), ("WORKER__KEY", KEY)]:
        os.environ[f"DASK_DISTRIBUTED__COMM__TLS__{setting}"] = str(keys / name)
    os.environ["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] = "True"
    tls = ["--protocol", "tls", "--preload", _NETWORK, "--preload-nanny", _NETWORK]
    _become("distributed.cli.dask_worker", address, *options, *tls)


def driver(campaign: Path, profile: Path, *commands: Path) -> None:
    """Become the campaign's driver. The folder of the scheduler's `commands` joins the PATH, which a job's may lack."""
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), *map(str, commands)])
    _become("imputesweep", "drive", str(campaign), str(profile))


def _become(module: str, *arguments: str) -> None:
    os.execv(sys.executable, [sys.executable, "-P", "-m", module, *arguments])


if __name__ == "__main__":
    role, *words = sys.argv[1:]
    if role == "worker":
        worker(_decode(words[0]), _decode(words[1]), words[2].split(","), words[3:])
    else:
        driver(*map(_decode, words))
