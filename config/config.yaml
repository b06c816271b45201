# Every setting, with its default for a real study. A study file states only what differs.
# config/README.md describes each one.

outdir: results
max_removed_share: 0.5 # of the outdir's scans; if more are gone at once, the run stops
seed: 0
folds: 5 # or site, to leave out one site at a time
repeats: 1 # of the whole cross-validation, each with new folds
device: auto # auto, cpu or cuda

data:
  scans: demo # demo, a folder, or a table of subject and path
  participants: null # a table of subject and diagnosis or cdr; a list or a folder of tables
  columns: {} # your own name for a column, such as {subject: MRID}
  window_days: 180 # the furthest that a visit may lie from a scan that is matched by date
  folds: null # your own split, in the form of folds.tsv
  min_age: null
  ignore_diagnoses: [] # diagnoses or CDR scores to leave out
  state: raw # raw, stripped or aligned
  orientation: null # for files that state none, such as LAS
  spacing: null # for the same files, such as [1, 1, 1]

cohorts: [] # more to train on, such as {name: aibl, scans: AIBL, participants: aibl_tables}
holdout: 0 # the share of subjects set aside, and scored once as an external cohort is

# A cohort that the trained models only predict; or a list of them, each with a name.
external:
  scans: null
  participants: null
  columns: {}
  state: null # as data.state by default
  orientation: null
  spacing: null
  exclude: []
  shared_ids: true # false where the same ID in both cohorts is another person

features: [] # columns of the tables to use as inputs, such as [age, APOE4]
adjust_for: [] # columns to remove from the inputs, such as [age, sex, head_size, site]

task: diagnosis # or conversion, or regression
target: null # the numeric column that regression predicts
conversion:
  from: MCI
  to: AD
  horizon_years: 3

# In order of severity; the first is the control class.
classes:
  - name: CN
    cdr: [0]
    diagnoses: [NC, HC, NL, SMC, control, normal, healthy, cognitively normal, non demented]
  - name: MCI
    cdr: [0.5]
    diagnoses: [EMCI, LMCI, mild cognitive impairment, very mild demented, very mild dementia]
  - name: AD
    cdr: [1, 2, 3]
    diagnoses:
      - dementia
      - demented
      - Alzheimer
      - Alzheimer's
      - Alzheimer's disease
      - mild demented
      - mild dementia
      - moderate demented
      - moderate dementia

registration:
  transform: affine # rigid, affine or syn
  template: null # a brain-only image; MNI 2009a by default

volume:
  axis: axial # axial, coronal or sagittal
  slices: 64

qc:
  min_dice: 0.9
  min_correlation: 0.25
  min_coverage: 0.9
  min_contrast: 0.02 # of white matter over grey; below it a scan is not T1-weighted
  max_motion: 0.08 # ghosts in the air, as a share of the brain's brightness
  brain_ml: [700, 2200] # intracranial volume
  max_excluded_share: 0.25
  include: [] # subject or subject/session, kept whatever its scores
  exclude: []

models: null # swin_tcn, swin_tcn_anatomy, anatomy, voxel_linear; demographics where age is known
custom_models: [] # such as {name: convnext_gru, encoder: timm/convnext_tiny.fb_in22k, head: bigru}
experiments: [] # ablations, table3, table6, table7, table8, table9, table10, table11
sweeps: [] # such as {setting: dropout, values: [0.1, 0.5]}

train:
  encoder: frozen # frozen or finetune
  weights: null # a folder of pretrained weights, for machines with no internet
  start_from: null # another study's bundle, whose encoder replaces the pretrained one
  precision: auto # auto, fp32, bf16 or fp16
  views: 1 # augmented copies of each scan that a frozen encoder caches
  flips: true # off where the side matters
  smote: true
  optimiser: adamw # or adam, sgd, rmsprop, adagrad, adadelta, nadam, ftrl, lion
  epochs: 100
  patience: 10
  decay_every: 25
  decay_factor: 1.0
  # Used as they are when not searched, and as the search's first candidate.
  learning_rate: 0.001
  batch_size: 32
  weight_decay: 0.04
  kernel: 3
  dilation: 2
  dropout: 0.3

head:
  width: 64
  key_slice_share: 0.25
  min_key_slices: 4
  max_key_slices: 8
  linear_start: true # false trains the head alone, as the paper does

finetune:
  blocks: null # of a pretrained Swin: train only its last few, from cached tokens; null for all
  learning_rate: 0.0003 # for a pretrained encoder and its head
  encoder_rate: 0.1 # the encoder's share of the learning rate
  epochs: 20 # at most, for a pretrained encoder
  warmup_epochs: 1
  max_gradient_norm: 1.0
  micro_batch: 4 # volumes on a GPU at once

search:
  method: de # de, bayes, grid, random or none
  population: 4
  generations: 2 # after the first; a loss steers no proposal before the second
  candidates_per_job: auto # a generation of heads to a job, or one candidate that trains an encoder
  inner_folds: 5
  encoder: frozen # finetune also fine-tunes every candidate
  mutation: 0.7
  crossover: 0.6
  space:
    - {name: learning_rate, low: 1.0e-5, high: 1.0e-2, log: true}
    - {name: batch_size, choices: [16, 32, 64]}
    - {name: weight_decay, low: 1.0e-6, high: 1.0e-1, log: true}
    - {name: kernel, choices: [3, 5]}
    - {name: dilation, choices: [1, 2, 4]}
    - {name: dropout, low: 0.1, high: 0.5}

metrics:
  bootstrap: 2000
  sensitivity: null # that the operating point must reach; null for the best balance
  prevalence: 0.1 # at which predictive values are given
  permutations: 999 # in the audit

explain:
  cam: layercam # or gradcam++
  subjects_per_class: 1
  steps: 135
  atlas: null # your own label image; or mni, to say that aligned data is in MNI space
  atlas_labels: null # a table of index and name, for your own image
  target_regions: [hippocamp, temporal, entorhinal, fusiform, bankssts] # parts of names

demo:
  subjects_per_class: 6
