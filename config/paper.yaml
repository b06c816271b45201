# The paper's budget: 5 folds x 30 candidates x 51 generations, 7,650 fits.
# Put your study file after it: --configfile config/paper.yaml study.yaml
folds: 5
train:
  views: 4
  epochs: 100
  decay_every: 25
  decay_factor: 0.15
search:
  method: de
  population: 30
  generations: 50
  inner_folds: 1
  mutation: 0.7
  crossover: 0.6
