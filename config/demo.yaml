# A small budget for the synthetic demo. It applies only while data.scans is demo.
outdir: results/demo
folds: 3
volume:
  slices: 12
train:
  epochs: 30
search:
  inner_folds: 1
