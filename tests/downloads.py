"""Imitations of cohorts' downloads. Every ID, date and label is made up."""

from datetime import date, timedelta

from synthetic import CLASSES, brain, write_scan


def adni_path(person, day, image, series="MPRAGE"):
    name = f"ADNI_{person}_MR_{series}_br_raw_20150101120000000_S{image + 7}_I{image}.nii"
    return f"ADNI/{person}/{series}/{day}_09_30_00.0/I{image}/{name}"


def write_lines(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def write_adni(folder, courses):
    """`courses` holds each person's class at baseline and after 2 and 4 years. Each has a scan at
    screening and a localiser. Returns the config's `data` section."""
    rows = ["PHASE,ID,PTID,RID,VISCODE2,EXAMDATE,DIAGNOSIS"]
    people = ["RID,VISCODE,PTGENDER,PTDOBYY"]
    for index, course in enumerate(courses):
        rid, start = 101 + index, date(2008, 1, 20) + timedelta(40 * index)
        person = f"00{1 + index % 2}_S_{rid:04}"
        for image, series in (rid, "MPRAGE"), (rid + 500, "3-plane_localizer"):
            path = folder / "adni" / adni_path(person, start - timedelta(25), image, series)
            write_scan(path, brain(index, course[-1]))
        for step, (code, grade) in enumerate(zip(["bl", "m24", "m48"], course, strict=True)):
            day = start + timedelta(730 * step)
            rows.append(f"ADNI1,{len(rows)},{person},{rid},{code},{day},{grade + 1}")
        people.append(f"{rid},sc,{1 + index // 2 % 2},{1930 + index * 7 % 15}")
    write_lines(folder / "adni_tables/DXSUM.csv", *rows)
    write_lines(folder / "adni_tables/PTDEMOG.csv", *people)
    return {"scans": "adni", "participants": "adni_tables", "state": "aligned"}


def write_oasis3(folder, courses):
    rows = ["OASISID,OASIS_session_label,days_to_visit,age at visit,CDRTOT"]
    for index, course in enumerate(courses):
        person = f"OAS3{index + 1:04}"
        for series, kind in ("anat1", "T2w"), ("anat2", "T1w"):
            path = f"oasis3/{person}_MR_d0060/{series}/NIFTI/sub-{person}_ses-d0060_{kind}.nii.gz"
            write_scan(folder / path, brain(100 + index, course[-1]))
        for step, grade in enumerate(course):
            day = 730 * step
            rows.append(f"{person},{person}_UDSb4_d{day:04},{day},{70 + 2 * step},{grade / 2}")
    write_lines(folder / "OASIS3_UDSb4_cdr.csv", *rows)
    return {"scans": "oasis3", "participants": "OASIS3_UDSb4_cdr.csv"}


STEADY = [(grade,) * 3 for grade in range(len(CLASSES))]
CONVERTS = (1, 2, 2)
