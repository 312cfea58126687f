defaults:
  - shared/corpus
  - shared/pipeline
  - _self_
  - data: demo
  - frontend: acoustic
  - model: meslin # only its reservoirs are used
  - optional shared/clustering: ${model}
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

clusters: null # null: the number with the best held-out likelihood
most_clusters: 12 # the largest number that is tried
components: 12 # principal components of the embedding that the mixture sees
remove_speaker_means: true # otherwise the clusters are mostly voices
