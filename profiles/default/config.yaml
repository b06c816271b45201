# Snakemake applies this to every run, beside any --profile. It must set no resource limits.
scheduler: greedy # the default solves an integer program between jobs that take a second
rerun-incomplete: true
rerun-triggers: [mtime, params, input] # not the scripts' times, which a reinstall changes
max-checksum-file-size: 16GB # so that a copy with new file times reruns nothing
nolock: true # swintcn holds a lock on the outdir that even a killed run releases
