import errno
import gzip
import subprocess
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import PIL.Image
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from nibabel.orientations import axcodes2ornt

from swintcn.errors import BadScanError
from swintcn.formats import volume_paths
from swintcn.imaging.read import read_grid, read_scan
from swintcn.imaging.strip import extract_brain
from swintcn.scans import Source
from synthetic import AFFINE, SPACING, brain, write_scan

DATA = brain(0, grade=2).round()
ORIENTATIONS = st.tuples(*map(st.sampled_from, ["LR", "AP", "SI"])).flatmap(st.permutations)


def source(path, orientation=None, spacing=None):
    paths = sorted(path.iterdir()) if path.is_dir() else map(Path, volume_paths(path))
    return Source("a", tuple(paths), orientation, spacing)


def turned(codes):
    transform = nib.orientations.ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(codes))
    return nib.Nifti1Image(DATA, AFFINE).as_reoriented(transform)


def assert_is_the_brain(image, atol=1e-3):
    np.testing.assert_allclose(image.data, DATA, atol=atol)
    np.testing.assert_allclose(image.affine[:3, :3], AFFINE[:3, :3], atol=1e-4)


@given(ORIENTATIONS, st.sampled_from([".nii", ".nii.gz", ".mgz", ".img"]))
def test_any_orientation_in_any_format_is_the_same_brain(tmp_path_factory, codes, suffix):
    path = tmp_path_factory.mktemp("scan") / f"scan{suffix}"
    nib.save(turned(codes), path)
    assert_is_the_brain(read_scan(source(path))[0])


@given(ORIENTATIONS)
def test_analyze_needs_its_orientation_stated(tmp_path_factory, codes):
    path, image = tmp_path_factory.mktemp("scan") / "scan.hdr", turned(codes)
    nib.AnalyzeImage(image.get_fdata()[..., None], image.affine).to_filename(path)
    assert_is_the_brain(read_scan(source(path, "".join(codes)))[0])
    with pytest.raises(BadScanError, match="which side is left"):
        read_scan(source(path))


def test_a_nifti_without_a_trustworthy_side_is_not_guessed(tmp_path):
    nib.save(nib.Nifti1Image(DATA, None), tmp_path / "uncoded.nii")
    torn = nib.Nifti1Image(DATA, AFFINE)
    torn.set_qform(np.diag([-1, 1, 1, 1]) @ AFFINE, code=1, update_affine=False)
    nib.save(torn, tmp_path / "torn.nii")
    for name in "uncoded.nii", "torn.nii":
        with pytest.raises(BadScanError, match="which side is left"):
            read_scan(source(tmp_path / name))


def test_sixteen_bit_pictures_in_the_stated_orientation(tmp_path):
    for index, picture in enumerate(turned("LPS").get_fdata().T):
        PIL.Image.fromarray(picture.astype(np.uint16)).save(tmp_path / f"{index}.png")
    assert_is_the_brain(read_scan(source(tmp_path, "LPS", SPACING))[0])


def write_dicom(folder):
    for index, picture in enumerate(turned("LPS").get_fdata().T):
        image = sitk.GetImageFromArray(picture.astype(np.int16))
        image.SetSpacing(SPACING[:2])
        tags = {
            "0008|0060": "MR",
            "0008|0018": f"1.2.3.{index + 1}",
            "0020|000e": "1.2.3",
            "0020|0032": f"0\\0\\{index * SPACING[2]}",
            "0020|0037": "1\\0\\0\\0\\1\\0",
        }
        for tag, value in tags.items():
            image.SetMetaData(tag, value)
        writer = sitk.ImageFileWriter()
        writer.KeepOriginalImageUIDOn()
        writer.SetFileName(str(folder / f"{index * 3 % 8}.dcm"))  # names out of order
        writer.Execute(image)


def test_dicom_is_ordered_by_position_and_a_gap_is_noticed(tmp_path):
    write_dicom(tmp_path)
    assert_is_the_brain(read_scan(source(tmp_path))[0])
    (tmp_path / "1.dcm").unlink()
    with pytest.raises(BadScanError, match="missing"):
        read_scan(source(tmp_path))


def write_enhanced(path, order, value=1000, series="1.2.3", description="MPRAGE"):
    """One file of sagittal frames 1.2 mm apart, the bright one furthest to the subject's left."""
    file, shared = pydicom.Dataset(), pydicom.Dataset()
    file.SOPClassUID, file.SOPInstanceUID = pydicom.uid.EnhancedMRImageStorage, f"{series}.1"
    file.Modality, file.SeriesInstanceUID, file.SeriesDescription = "MR", series, description
    frames = np.array([np.full((8, 8), value if at == 9 else 10) for at in order], np.uint16)
    file.set_pixel_data(frames, "MONOCHROME2", 16, generate_instance_uid=False)
    file.PerFrameFunctionalGroupsSequence = [pydicom.Dataset() for _ in order]
    for frame, at in zip(file.PerFrameFunctionalGroupsSequence, order, strict=True):
        shared.ImageOrientationPatient = [0, 1, 0, 0, 0, -1]
        shared.PixelSpacing, shared.SliceThickness = [1, 1], 1.2
        frame.PlaneOrientationSequence = frame.PixelMeasuresSequence = [shared]
        frame.PlanePositionSequence = [pydicom.Dataset()]
        frame.PlanePositionSequence[0].ImagePositionPatient = [f"{1.2 * at:.1f}", 0, 0]
    file.save_as(path, enforce_file_format=True)
    return path


def test_enhanced_dicom_is_ordered_by_position_and_checked(tmp_path):
    write_enhanced(tmp_path / "x.dcm", [9, 7, 5, 3, 1, 8, 6, 4, 2, 0])
    image = read_scan(source(tmp_path))[0]
    assert image.data[:, 0, 0].tolist() == [1000] + [10] * 9
    assert image.grid.spacing[0] == pytest.approx(1.2)
    for order, reason in ([*range(10)] * 2, "two echoes"), ([0, 1, 2, 4, 5, 6], "missing"):
        with pytest.raises(BadScanError, match=reason):
            read_scan(source(write_enhanced(tmp_path / "x.dcm", order).parent))
    whole = write_enhanced(tmp_path / "x.dcm", range(10)).read_bytes()
    for kept in 0, 200, len(whole) // 3, len(whole) - 300:
        (tmp_path / "x.dcm").write_bytes(whole[:kept])
        with pytest.raises(BadScanError):
            read_scan(source(tmp_path))


def test_a_named_dicom_file_is_not_its_neighbour(tmp_path):
    one = write_enhanced(tmp_path / "1.dcm", range(10), 1000, "1.2.3", "unnamed")
    two = write_enhanced(tmp_path / "2.dcm", range(10), 2000, "1.2.4")
    assert read_scan(Source("a", (one, two), named_file="1.dcm"))[0].data.max() == 1000
    assert read_scan(Source("a", (one, two)))[0].data.max() == 2000


@pytest.mark.realdata
def test_the_dicom_from_the_field(real_data):
    folder = real_data.parent / "field/dicom"
    image = read_scan(source(folder / "interleaved"))[0]
    assert (len(image.data), image.data.mean(axis=(1, 2)).argmax()) == (10, 0)
    assert image.grid.spacing[0] == pytest.approx(1.2)
    for name in "two_echoes", "missing_frame", "two_people":
        with pytest.raises(BadScanError, match=r"two echoes|missing|several people"):
            read_scan(source(folder / name))
    named = replace(source(folder / "two_people"), named_file="P1.dcm")
    assert read_scan(named)[0].data.max() == 1000


def test_scaled_integers_nans_and_rounded_headers(tmp_path):
    scaled = nib.Nifti1Image(DATA, AFFINE)
    scaled.set_data_dtype(np.uint8)
    nib.save(scaled, tmp_path / "scaled.nii")
    assert_is_the_brain(read_scan(source(tmp_path / "scaled.nii"))[0], atol=2)
    holes = write_scan(tmp_path / "nan.nii", np.where(DATA > 0, DATA, np.nan))
    assert_is_the_brain(read_scan(source(holes))[0])


@pytest.mark.parametrize("shear", [1e-3, 0.3])
def test_a_sheared_header_keeps_a_marker_in_place(tmp_path, shear):
    data, affine = np.zeros((20, 20, 20), np.float32), np.eye(4)
    data[4:7, 9:12, 14:17], affine[0, 2] = 1, shear
    image = read_scan(source(write_scan(tmp_path / "s.nii", data, affine)))[0]
    grid, centre = image.grid, np.average(np.argwhere(image.data), 0, image.data[image.data != 0])
    seen = grid.direction @ (grid.spacing * centre) + grid.affine[:3, 3]
    np.testing.assert_allclose(seen, [5 + 15 * shear, 10, 15], atol=0.15)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (np.zeros((9, 9, 9)), "empty"),
        (np.ones((9, 9, 9, 2)), "4D"),
        (np.ones((9, 9, 1)), "not a volume"),
        (np.random.default_rng(0).random((30, 30, 30)), "noise"),
        (DATA[15:30, 15:30], "ml of brain"),
    ],
)
def test_what_is_not_one_brain_is_excluded(tmp_path, data, reason):
    with pytest.raises(BadScanError, match=reason):
        extract_brain(source(write_scan(tmp_path / "s.nii", data)), tmp_path / "out", "stripped")


@pytest.mark.parametrize(
    "data",
    [DATA + 100, np.where(DATA > 0, (DATA - 600) / 100, 0), DATA[12:36, 12:44]],
    ids=["raised background", "z-scored", "no background"],
)
def test_aligned_data_keeps_its_contrast_whatever_its_background(tmp_path, data):
    scan = extract_brain(source(write_scan(tmp_path / "s.nii", data)), tmp_path / "out", "aligned")
    kept, tissue = nib.load(scan.path).get_fdata(), data != data.flat[0]
    assert np.corrcoef(kept[tissue], data[tissue])[0, 1] > 0.999
    assert kept.flat[0] == (0 if data.shape == DATA.shape else data.flat[0])


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".mgz"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.5])
def test_a_truncated_file_is_excluded(tmp_path, suffix, kept):
    path = write_scan(tmp_path / f"s{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(BadScanError, match="truncated"):
        read_scan(source(path))


def test_an_oversized_file_is_refused_from_its_header(tmp_path):
    header = nib.Nifti1Image(DATA, AFFINE).header
    header.set_data_shape((3000, 3000, 3000))
    (tmp_path / "s.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    with pytest.raises(BadScanError, match=r"too large.*512"):
        read_grid(source(tmp_path / "s.nii.gz"))


@pytest.mark.parametrize("fault", [MemoryError(), OSError(errno.EIO, "Input/output error")])
def test_a_fault_of_the_machine_is_not_an_exclusion(tmp_path, monkeypatch, fault):
    def fail(*args, **options):
        raise fault

    monkeypatch.setattr(nib, "load", fail)
    with pytest.raises(type(fault)):
        read_scan(source(write_scan(tmp_path / "s.nii")))


def write_with_header(path, **fields):
    """The brain with a scanner qform and sform in LPS, and then `fields` changed in its header."""
    image = turned("LPS")
    image.set_qform(image.affine, "scanner")
    image.set_sform(image.affine, "scanner")
    nib.save(image, path)
    with open(path, "r+b") as file:
        header = nib.Nifti1Header.from_fileobj(file)
        for field, value in fields.items():
            header[field] = value(header[field]) if callable(value) else value
        file.seek(0)
        file.write(header.binaryblock)
    return source(path)


SCALED_SFORM = dict.fromkeys(["srow_x", "srow_y", "srow_z"], lambda row: 1.08 * row)


@pytest.mark.parametrize(
    "fields",
    [
        SCALED_SFORM | {"sform_code": 4},
        SCALED_SFORM | {"sform_code": 2},
        SCALED_SFORM | {"sform_code": 4, "qform_code": 0},
        {"srow_x": 0, "srow_y": 0, "srow_z": 0},
        {"quatern_d": 1.0000005},
        {"quatern_d": 1.0000005, "sform_code": 0},
    ],
)
def test_a_rescaled_or_slightly_invalid_header_gives_the_true_geometry(tmp_path, fields):
    assert_is_the_brain(read_scan(write_with_header(tmp_path / "a.nii", **fields))[0])


def test_a_rescaling_sform_aligns_aligned_data_and_is_refused_where_ambiguous(tmp_path):
    scan = write_with_header(tmp_path / "a.nii", **SCALED_SFORM, sform_code=4)
    aligned = read_scan(replace(scan, state="aligned"))[0]
    np.testing.assert_allclose(aligned.grid.spacing, 1.08 * np.array(SPACING), rtol=1e-5)
    with pytest.raises(BadScanError, match=r"differ by a factor of 1\.26"):
        read_scan(write_with_header(tmp_path / "b.nii", **SCALED_SFORM))


def test_an_mgh_file_without_geometry_is_not_guessed(tmp_path):
    nib.save(nib.MGHImage(DATA, AFFINE), path := tmp_path / "a.mgh")
    content = path.read_bytes()
    path.write_bytes(content[:28] + bytes(2) + content[30:])
    with pytest.raises(BadScanError, match="which side is left"):
        read_scan(source(path))
    assert_is_the_brain(read_scan(source(path, "RAS", SPACING))[0])


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_header_that_claims_more_than_its_file_can_hold_is_refused_unread(tmp_path, name):
    header = nib.Nifti1Image(DATA.astype(np.float64), np.eye(4), dtype=np.float64).header
    header.set_data_shape((500, 500, 500))
    content = header.binaryblock + bytes(1000)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    with pytest.raises(BadScanError, match="too small for its header's 1000000000 bytes"):
        read_grid(source(tmp_path / name))


def rewrite_dicom(directory, prefix="", **tags):
    for path in list(directory.iterdir()):
        dataset = pydicom.dcmread(path)
        for tag, value in tags.items():
            setattr(dataset.file_meta if tag == "TransferSyntaxUID" else dataset, tag, value)
        dataset.save_as(path.with_name(prefix + path.name))


def test_duplicated_deflated_and_uncorrected_dicom_give_the_brain(tmp_path):
    write_dicom(tmp_path)
    rewrite_dicom(tmp_path, SeriesDescription="MPRAGE")
    rewrite_dicom(tmp_path, TransferSyntaxUID=pydicom.uid.DeflatedExplicitVRLittleEndian)
    first = min(tmp_path.iterdir())
    blank = bytes(len(pydicom.dcmread(first).PixelData))
    other = {"SeriesDescription": "MPRAGE_ND", "SeriesInstanceUID": "2.25.9", "PixelData": blank}
    rewrite_dicom(tmp_path, "0", **other)
    first.with_stem(f"{first.stem}(1)").write_bytes(first.read_bytes())
    assert_is_the_brain(read_scan(source(tmp_path))[0])


def test_a_full_disk_under_dcm2niix_is_not_an_exclusion(tmp_path, monkeypatch):
    write_dicom(tmp_path)

    def fill_disk(command, **_):
        Path(command[-1], "space").symlink_to("/dev/full")
        return subprocess.CompletedProcess(command, 1)

    monkeypatch.setattr(subprocess, "run", fill_disk)
    with pytest.raises(OSError, match="No space left"):
        read_scan(source(tmp_path))
