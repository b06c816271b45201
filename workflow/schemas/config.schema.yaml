$schema: https://json-schema.org/draft/2020-12/schema
description: The settings of a study, after the defaults are merged in. See config/README.md.
type: object
additionalProperties: false
properties:
  outdir: {type: string, pattern: "^[^{}]+$"}
  max_removed_share: &share {type: number, minimum: 0, maximum: 1}
  seed: {type: integer, minimum: 0}
  folds:
    type: [integer, string]
    minimum: 2
    maximum: 100
    pattern: "^site$"
    description: a number from 2 to 100, or site
  repeats: {type: integer, minimum: 1, maximum: 100}
  device: {enum: [auto, cpu, cuda]}
  data:
    type: object
    additionalProperties: false
    properties:
      scans: {type: string, minLength: 1}
      participants: &tables
        type: [string, array, "null"]
        minLength: 1
        items: &name {type: string, minLength: 1}
      columns: &columns
        type: object
        additionalProperties: false
        properties:
          {subject: *name, session: *name, image: *name, date: *name, days: *name, months: *name,
           years: *name, path: *name, slice: *name, diagnosis: *name, cdr: *name, age: *name,
           entry_age: *name, birth: *name, sex: *name, site: *name, mmse: *name}
      window_days: {type: number, minimum: 0}
      folds: &path {type: [string, "null"], minLength: 1}
      min_age: {type: [number, "null"], minimum: 0, maximum: 120}
      ignore_diagnoses: &labels {type: array, items: {type: [string, number]}}
      state: {enum: [raw, stripped, aligned]}
      orientation: &orientation
        type: [string, "null"]
        pattern: "^(?=.*[LR])(?=.*[AP])(?=.*[SI])[LRAPSI]{3}$"
        description: one letter each of L or R, A or P, and S or I, such as LAS
      spacing: &spacing
        type: [array, "null"]
        items: &positive {type: number, exclusiveMinimum: 0}
        minItems: 3
        maxItems: 3
  external:
    type: [object, array]
    additionalProperties: false
    properties: &origin
      scans: *path
      participants: *tables
      columns: *columns
      state: {type: [string, "null"], enum: [raw, stripped, aligned, null]}
      orientation: *orientation
      spacing: *spacing
      exclude: &ids
        type: array
        items: {type: string, description: "an ID in quotes, so that 007 stays 007"}
      shared_ids: &switch {type: boolean}
    items: &cohort
      type: object
      additionalProperties: false
      required: [name, scans]
      properties:
        <<: *origin
        scans: *name
        name: {type: string, pattern: "^[A-Za-z][A-Za-z0-9_]{0,29}$", description: "a word of up to 30 letters, digits and _"}
  cohorts: {type: array, items: *cohort}
  holdout: {type: number, minimum: 0, maximum: 0.5}
  features: &headers {type: array, items: *name, uniqueItems: true}
  adjust_for: *headers
  task: {enum: [diagnosis, conversion, regression]}
  target: *path
  conversion:
    type: object
    additionalProperties: false
    properties:
      from: {type: string}
      to: {type: string}
      horizon_years: *positive
  classes:
    type: array
    minItems: 2
    maxItems: 10
    items:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name:
          type: string
          pattern: "^\\w[\\w +.-]*$"
          description: letters, digits, spaces and + . - _
        cdr: {type: array, items: {type: number}}
        diagnoses: *labels
  registration:
    type: object
    additionalProperties: false
    properties:
      transform: {enum: [rigid, affine, syn]}
      template: *path
  volume:
    type: object
    additionalProperties: false
    properties:
      axis: {enum: [axial, coronal, sagittal]}
      slices: {type: integer, minimum: 2, maximum: 256}
  qc:
    type: object
    additionalProperties: false
    properties:
      min_dice: *share
      min_correlation: {type: number, minimum: -1, maximum: 1}
      min_coverage: *share
      min_contrast: {type: number, maximum: 1}
      max_motion: {type: number, minimum: 0}
      brain_ml: {type: array, items: *positive, minItems: 2, maxItems: 2}
      max_excluded_share: *share
      include: *ids
      exclude: *ids
  models: {type: [array, "null"], items: {type: string}, minItems: 1, uniqueItems: true}
  train:
    type: object
    additionalProperties: false
    properties:
      encoder: &encoder {enum: [frozen, finetune]}
      weights: *path
      start_from: *path
      precision: {enum: [auto, fp32, bf16, fp16]}
      views: {type: integer, minimum: 0, maximum: 32}
      flips: *switch
      smote: *switch
      optimiser: &optimiser {enum: [adamw, adam, sgd, rmsprop, adagrad, adadelta, nadam, ftrl, lion]}
      epochs: &count {type: integer, minimum: 1}
      patience: *count
      decay_every: *count
      decay_factor: {type: number, exclusiveMinimum: 0, maximum: 1}
      learning_rate: *positive
      batch_size: *count
      weight_decay: &weight_decay {type: number, minimum: 0}
      kernel: &kernel {type: integer, minimum: 1, maximum: 15}
      dilation: &dilation {type: integer, minimum: 1, maximum: 16}
      dropout: &dropout {type: number, minimum: 0, exclusiveMaximum: 1}
  head:
    type: object
    additionalProperties: false
    properties:
      width: {type: integer, minimum: 4, maximum: 1024}
      key_slice_share: &key_slice_share {type: number, exclusiveMinimum: 0, maximum: 1}
      min_key_slices: *count
      max_key_slices: *count
      linear_start: *switch
  finetune:
    type: object
    additionalProperties: false
    properties:
      blocks: {type: [integer, "null"], minimum: 1, maximum: 18}
      learning_rate: *positive
      encoder_rate: *positive
      epochs: *count
      warmup_epochs: {type: number, minimum: 0, maximum: 1000}
      max_gradient_norm: *positive
      micro_batch: *count
  search:
    type: object
    additionalProperties: false
    properties:
      method: &method {enum: [de, bayes, grid, random, none]}
      population: {type: integer, minimum: 1, maximum: 1000}
      generations: {type: integer, minimum: 0, maximum: 1000}
      candidates_per_job:
        type: [integer, string]
        minimum: 1
        pattern: "^auto$"
        description: auto or a whole number from 1
      inner_folds: {type: integer, minimum: 1, maximum: 20}
      encoder: *encoder
      mutation: {type: number, exclusiveMinimum: 0, maximum: 2}
      crossover: *share
      space:
        type: array
        minItems: 1
        items:
          type: object
          additionalProperties: false
          required: [name]
          properties:
            name: {enum: [learning_rate, batch_size, weight_decay, kernel, dilation, dropout]}
            low: {type: number}
            high: {type: number}
            log: {type: boolean}
            choices: {type: array, items: {type: number}, minItems: 1, uniqueItems: true}
          oneOf: [required: [low, high], required: [choices]]
          description: a name with either low and high, or choices
  custom_models:
    type: array
    items:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name:
          type: string
          pattern: "^[A-Za-z0-9]+(_[A-Za-z0-9]+)*$"
          description: letters and digits, joined by single underscores
        base: {type: string}
        encoder:
          type: string
          pattern: "^(timm/)?\\w[\\w.]*$"
          description: one of our encoders, or timm/NAME
        head: {type: string}
        settings:
          type: object
          additionalProperties: false
          properties:
            search: *method
            optimiser: *optimiser
            epochs: *count
            patience: *count
            learning_rate: *positive
            batch_size: *count
            weight_decay: *weight_decay
            kernel: *kernel
            dilation: *dilation
            dropout: *dropout
            key_slice_share: *key_slice_share
            channel_attention: *switch
            slice_attention: *switch
            key_slices: *switch
            tcn: *switch
            linear_start: *switch
            efficient_convolution: *switch
            mlp_ratio: {type: number, minimum: 0.25, maximum: 16}
            stage_channels:
              type: array
              items: {type: integer, minimum: 8, maximum: 2048}
              minItems: 4
              maxItems: 4
  experiments: {type: array, items: {type: string}, uniqueItems: true}
  sweeps:
    type: array
    items:
      type: object
      additionalProperties: false
      required: [setting, values]
      properties:
        setting: {type: string}
        values: {type: array, minItems: 1, uniqueItems: true}
        model: {type: string}
  metrics:
    type: object
    additionalProperties: false
    properties:
      bootstrap: {type: integer, minimum: 100, maximum: 100000}
      sensitivity: {type: [number, "null"], exclusiveMinimum: 0, maximum: 1}
      prevalence: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
      permutations: {type: integer, minimum: 19, maximum: 100000}
  explain:
    type: object
    additionalProperties: false
    properties:
      cam: {enum: [layercam, gradcam++]}
      subjects_per_class: {type: integer, minimum: 0}
      steps: {type: integer, minimum: 2, maximum: 1000}
      atlas: *path
      atlas_labels: *path
      target_regions: {type: array, items: {type: string, minLength: 1}, minItems: 1}
  demo:
    type: object
    additionalProperties: false
    properties:
      subjects_per_class: {type: integer, minimum: 1, maximum: 1000}
