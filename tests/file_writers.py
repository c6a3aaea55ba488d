"""Writers of every format that is read.

Files are built byte by byte where the format allows it, so that a reader and a writer cannot share
a mistake about axes or byte order.
"""

import gzip
import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import pydicom
import scipy.io
import SimpleITK
import tifffile
from PIL import Image
from pydicom import uid

CASES = np.random.default_rng(5).integers(0, 30_000, (12, 6, 7)).astype(np.uint16)
SEQUENCES = CASES.reshape(6, 2, 6, 7)
BYTES = CASES[0].astype(np.uint8)


def metaimage(path, values, data="LOCAL", sizes=None, **fields):
    sizes = sizes or values.shape[::-1]
    header = {
        "NDims": len(sizes),
        "DimSize": " ".join(map(str, sizes)),
        "ElementType": "MET_USHORT",
        "ElementByteOrderMSB": values.dtype.byteorder == ">",
        **fields,
        "ElementDataFile": data,
    }
    text = "".join(f"{key} = {value}\n" for key, value in header.items())
    Path(path).write_bytes(text.encode() + values.tobytes() * (data == "LOCAL"))


def nifti(path, values, slope=0, intercept=0, sizes=None):
    order, sizes = values.dtype.str[0], sizes or values.shape[::-1]
    header = bytearray(352)
    struct.pack_into(f"{order}i", header, 0, 348)
    struct.pack_into(f"{order}8h", header, 40, len(sizes), *sizes, *[1] * (7 - len(sizes)))
    code = {"u2": 512, "f4": 16}[values.dtype.str[1:]]
    struct.pack_into(f"{order}2h", header, 70, code, 8 * values.itemsize)
    struct.pack_into(f"{order}3f", header, 108, 352, slope, intercept)
    header[344:347] = b"n+1"
    content = bytes(header) + values.tobytes()
    Path(path).write_bytes(gzip.compress(content, 0) if str(path).endswith("gz") else content)


def png(path, values, size=None):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    colour = {(): 0, (2,): 4, (3,): 2, (4,): 6}[values.shape[2:]]
    size = size or values.shape[1::-1]
    header = struct.pack(">2I5B", *size, 8 * values.itemsize, colour, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(row.dtype.newbyteorder(">")).tobytes() for row in values)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows, 0), b"IEND"
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


def pillow_tiff(path, values, **settings):
    first, *others = map(Image.fromarray, values)
    first.save(path, save_all=True, append_images=others, **settings)


def paged_tiff(path, values):
    for image in values:
        tifffile.imwrite(path, image, append=True)


def hdf5(path, values, name="scans/cases", attributes=(), userblock_size=0, **settings):
    with h5py.File(path, "a", userblock_size=userblock_size) as file:
        file.create_dataset(name, data=values, **settings).attrs.update(attributes)


def as_matlab(values):
    """Rows x columns x [frames x] cases."""
    return values if values.ndim == 2 else np.stack([*map(as_matlab, values)], axis=-1)


def mat5(path, **variables):
    scipy.io.savemat(path, variables, do_compression=True)


def mat73(path, **variables):
    def put(group, name, value):
        if isinstance(value, dict):
            item, kind = group.create_group(name), "struct"
            for field, member in value.items():
                put(item, field, member)
        elif isinstance(value, str):
            item, kind = group.create_dataset(name, data=[[*map(ord, value)]] * 2), "char"
        elif (value := np.atleast_2d(value)).dtype == object:
            store = group.file.require_group("#refs#")
            cells = [[put(store, str(len(store)), cell).ref] for cell in value.flat]
            item, kind = group.create_dataset(name, data=cells, dtype=h5py.ref_dtype), "cell"
        else:
            kind = value.dtype.name.replace("float64", "double")
            item = group.create_dataset(name, data=value.T, compression="gzip")
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with Path(path).open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def item(**fields):
    dataset = pydicom.Dataset()
    dataset.update(fields)
    return dataset


def dicom(path, values, syntax=uid.ExplicitVRLittleEndian, **fields):
    dataset = item(
        SOPClassUID=uid.CTImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=f"1.2.{fields.get('SeriesNumber', 1)}",
        Rows=values.shape[-2],
        Columns=values.shape[-1],
        NumberOfFrames=len(values) if values.ndim > 2 else 1,
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        PixelRepresentation=int(values.dtype.kind == "i"),
    )
    order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
    dataset.add_new("PixelData", "OW", values.astype(values.dtype.newbyteorder(order)).tobytes())
    dataset.update(fields)
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    if syntax == uid.RLELossless:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.compress(syntax)
    dataset.save_as(path, enforce_file_format=True)


def series(name="IM{}", **fields):
    for index, case in enumerate(CASES):
        dicom(name.format(index), case, ImagePositionPatient=[0, 0, index], **fields)


def pydicom_sample(name):
    return Path(pydicom.__file__).parent / "data" / "test_files" / name


WRITERS = {
    "a.mha": metaimage,
    "BIG.MHA": lambda path, values: metaimage(path, values.astype(">u2")),
    "zlib.mha": lambda path, values: SimpleITK.WriteImage(
        SimpleITK.GetImageFromArray(values, isVector=False), path, useCompression=True
    ),
    "a.nii": nifti,
    "big.nii": lambda path, values: nifti(path, values.astype(">f4")),
    "a.nii.gz": nifti,
    "a.tif": tifffile.imwrite,
    "big.TIFF": lambda path, values: tifffile.imwrite(path, values, byteorder=">", bigtiff=True),
    "zlib.tif": lambda path, values: tifffile.imwrite(path, values, compression="zlib"),
    "imagej.tif": lambda path, values: tifffile.imwrite(path, values, imagej=True),
    "a.h5": hdf5,
    "big.hdf5": lambda path, values: hdf5(path, values.astype(">f8"), userblock_size=512),
    "gzip.h5": lambda path, values: hdf5(path, values, compression="gzip"),
    "v5.mat": lambda path, values: mat5(path, cases=as_matlab(values)),
    "v73.mat": lambda path, values: mat73(path, cases=as_matlab(values)),
}
STACK_WRITERS = {
    "pillow.tif": pillow_tiff,
    "lzw.tif": lambda path, values: pillow_tiff(path, values, compression="tiff_lzw"),
    "paged.tif": paged_tiff,
    "a.dcm": dicom,
    "1.2.840.7": lambda path, values: dicom(path, values, uid.ImplicitVRLittleEndian),
    "big.dcm": lambda path, values: dicom(path, values, uid.ExplicitVRBigEndian),
    "deflated.dcm": lambda path, values: dicom(path, values, uid.DeflatedExplicitVRLittleEndian),
    "rle.dcm": lambda path, values: dicom(path, values, uid.RLELossless),
}
