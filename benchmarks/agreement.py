"""Compare a study's anatomy.tsv with DLMUSE's volumes of the same scans.

python benchmarks/agreement.py OUTDIR/anatomy.tsv dlmuse_volumes.csv
"""

import sys

import pandas as pd

# Our column, without its side, and the MUSE regions that add up to it.
MUSE = {
    "intracranial": [702],
    "grey_matter": [601],
    "white_matter": [604],
    "hippocampus": [47, 48],
    "amygdala": [31, 32],
    "temporal_horn": [49, 50],
    "lateral_ventricle": [51, 52],
    "entorhinal_cortex": [116, 117],
    "parahippocampal_cortex": [170, 171],
    "thalamus": [59, 60],
    "putamen": [57, 58],
    "cerebellum": [38, 39, 40, 41, 71, 72, 73],
}

measured = pd.read_csv(sys.argv[1], sep="\t", index_col="subject")
reference = pd.read_csv(sys.argv[2], index_col="subject").loc[measured.index] / 1000
ours = pd.DataFrame({name: measured.filter(like=f"{name}_ml").sum(axis=1) for name in MUSE})
theirs = pd.DataFrame({name: reference[list(map(str, MUSE[name]))].sum(axis=1) for name in MUSE})
shares = [table.iloc[:, 1:].div(table["intracranial"], axis=0) for table in (ours, theirs)]
agreement = {
    "r": ours.corrwith(theirs),
    "r over head size": shares[0].corrwith(shares[1]),
    "ratio of means": ours.mean() / theirs.mean(),
}
print(f"{len(ours)} scans", pd.DataFrame(agreement).reindex(list(MUSE)).round(3), sep="\n")
