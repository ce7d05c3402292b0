# What the pipeline builds. `affetto add` and `affetto run PRESET` write here, and so may you.
code: .code
downloads: {}
corpora: {}
pools: {}
splits: {}
augmentations: {}
features: {}
experiments: {}
evaluations: {}
