# A sweep's jobs as one Slurm job array. It needs the `sweep` extra, and a folder that all nodes see.
defaults:
  - submitit_slurm

name: emotion
partition: null # null: the cluster's default
nodes: 1 # must equal trainer.num_nodes
tasks_per_node: 1 # with several nodes, it must equal trainer.devices
gpus_per_node: 1 # null: none
cpus_per_task: 8
mem_gb: 16
timeout_min: 240
max_num_timeout: 3 # a job that runs out of time is queued again this often, and resumes
array_parallelism: 16 # jobs at once
