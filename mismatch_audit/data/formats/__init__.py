"""The layouts that datasets are stored in. To add one, write a module with a `Format`, and list it here."""

from mismatch_audit.data.formats import (
    arrow,
    cifar,
    coco,
    cvat,
    folders,
    hdf5,
    idx,
    labelme,
    listed,
    masks,
    mat,
    npy,
    npz,
    parquet,
    pixel_csv,
    tiny_imagenet,
    voc,
    webdataset,
    yolo,
)
from mismatch_audit.data.formats.base import Format

FORMATS: dict[str, Format] = {
    format.name: format
    for format in (
        folders.FORMAT,
        listed.FORMAT,
        yolo.FORMAT,
        coco.FORMAT,
        voc.FORMAT,
        labelme.FORMAT,
        cvat.FORMAT,
        tiny_imagenet.FORMAT,
        masks.FORMAT,
        npz.FORMAT,
        npz.JOINT_FORMAT,
        npy.FORMAT,
        mat.FORMAT,
        parquet.FORMAT,
        arrow.FORMAT,
        hdf5.FORMAT,
        webdataset.FORMAT,
        pixel_csv.FORMAT,
        cifar.FORMAT,
        idx.FORMAT,
    )
}
