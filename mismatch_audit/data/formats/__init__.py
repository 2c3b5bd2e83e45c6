"""The layouts that datasets are stored in. To add one, write a module with a `Format`, and list it here."""

from mismatch_audit.data.formats import cifar, folders, listed, mat, npy, npz, parquet
from mismatch_audit.data.formats.base import Format

FORMATS: dict[str, Format] = {
    format.name: format
    for format in (
        folders.FORMAT,
        listed.FORMAT,
        npz.FORMAT,
        npz.JOINT_FORMAT,
        npy.FORMAT,
        mat.FORMAT,
        parquet.FORMAT,
        cifar.FORMAT,
    )
}
