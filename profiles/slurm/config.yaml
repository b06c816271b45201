# snakemake --profile profiles/slurm --configfile study.yaml
# Each rule states its own memory, time and GPU, and asks for more memory on a retry.
# Small jobs and the download of weights run where Snakemake does. See docs/clusters.md.
executor: slurm
jobs: 100
local-cores: 2
retries: 2
latency-wait: 60
keep-going: true
slurm-init-seconds-before-status-checks: 10
default-resources:
  mem_mb: 2000
  runtime: 30
  # slurm_account: my_account
  # slurm_partition: my_partition
