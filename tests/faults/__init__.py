"""Long runs of a real cluster with real Kafka, etcd and MinIO: scripts/faults and scripts/soak.

| module   | has                                                             |
|----------|-----------------------------------------------------------------|
| storm    | the command that strikes faults                                 |
| schedule | the faults that a seed stands for                               |
| striker  | how each is struck and mended                                   |
| soak     | the command that watches for leaks                              |
| levels   | what it measures, and what counts as level                      |
| trial    | what the commands share: the folder, the last checks, the exit  |
| stack    | the cluster, made of `members` on a `network`                   |
| workload | the input and the job                                           |
| model    | the job's right output, and the comparison with it              |
| litter   | what an ended job should not have left behind                   |
"""
