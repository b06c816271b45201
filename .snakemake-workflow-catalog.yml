usage:
  mandatory-flags:
    desc: The number of GPUs that jobs may use at once. It does no harm on a machine without one.
    flags: --resources gpu=1
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: false
