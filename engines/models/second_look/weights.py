"""The second look's pretrained weights. A device keeps one copy, whatever number of engines name it."""

import hashlib
import os
from pathlib import Path

from engines.arrays import Array
from protocol.errors import InputError

REPOSITORY, FILE_NAME = "facebook/dinov2-small", "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FOLDER_VARIABLE = "ROLLSIGHT_WEIGHTS"


class NoWeightsError(InputError):
    """The weights cannot be had on this device."""


def _path() -> Path:
    if folder := os.environ.get(FOLDER_VARIABLE):
        return Path(folder) / FILE_NAME
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A line must not wait on the internet for a file that it already has.
    cached = try_to_load_from_cache(REPOSITORY, FILE_NAME)
    return Path(cached if isinstance(cached, str) else hf_hub_download(REPOSITORY, FILE_NAME))


def weights_path(wanted_sha256: str) -> Path:
    """The file, once it is known to be the right one."""
    cure = f"Put {FILE_NAME} from huggingface.co/{REPOSITORY} in a folder, and set {FOLDER_VARIABLE} to that."
    checksum = hashlib.sha256()
    try:
        path = _path()
        with path.open("rb") as file:
            while part := file.read(1 << 20):
                checksum.update(part)
    # The download's errors come from several libraries, with no common base.
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise NoWeightsError(f"The second look's weights cannot be had: {cause}. {cure}") from error
    if checksum.hexdigest() != wanted_sha256:
        raise NoWeightsError(f"{path} is not the weights that the second look needs. {cure}")
    return path


def read_weights(wanted_sha256: str, blocks: int) -> dict[str, Array]:
    """Those of the embeddings and the first few blocks. The rest would only take memory."""
    from safetensors import safe_open

    wanted = ("embeddings.", *(f"encoder.layer.{index}." for index in range(blocks)))
    with safe_open(weights_path(wanted_sha256), "numpy") as file:
        return {name: file.get_tensor(name) for name in file.offset_keys() if name.startswith(wanted)}
