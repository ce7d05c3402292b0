# The pipeline. Each stage repeats over a section of params.yaml: add experiments there, not here.
stages:
  download:
    foreach: ${downloads}
    do:
      cmd: affetto stage download ${key}
      params: ["downloads.${key}"]
      outs: ["data/raw/${key}"]

  prepare:
    foreach: ${corpora}
    do:
      cmd: affetto stage prepare ${key}
      params: ["corpora.${key}"]
      deps:
        - data/raw/${item.raw}
        - .versions/prepare
      outs:
        - data/clips/${key}: {persist: true}

  pool:
    foreach: ${pools}
    do:
      cmd: affetto stage pool ${key}
      params: ["pools.${key}", corpora]
      deps:
        - data/raw
        - .versions/prepare
      outs: ["data/clips/${key}"]

  split:
    foreach: ${splits}
    do:
      cmd: affetto stage split ${key}
      params: ["splits.${key}"]
      deps:
        - data/clips/${item.clips}
        - .versions/split
      outs:
        - data/splits/${key}
        - data/speakers/${key}.json: {cache: false, persist: true}

  augment:
    foreach: ${augmentations}
    do:
      cmd: affetto stage augment ${key}
      params: ["augmentations.${key}"]
      deps:
        - data/clips/${item.clips}
        - .versions/augment
      outs: ["data/clips/${key}"]

  features:
    foreach: ${features}
    do:
      cmd: affetto stage features ${key}
      params: ["features.${key}"]
      deps:
        - data/clips/${item.clips}
        - .versions/features/${item.kind}
      outs: ["data/features/${key}"]

  train:
    foreach: ${experiments}
    do:
      cmd: affetto stage train ${key}
      params: ["experiments.${key}"]
      deps:
        - data/features/${item.features}
        - data/splits/${item.split}
        - .versions/train/${item.model.kind}
      outs:
        - data/fits/${key}
        - models/${key}
      metrics:
        - reports/metrics/${key}.json: {cache: false}
      plots:
        - reports/predictions/${key}.csv: {template: confusion_normalized, x: predicted, y: label}
        - reports/curves/${key}.csv: {template: scatter, x: epoch, y: validation_loss}

  evaluate:
    foreach: ${evaluations}
    do:
      cmd: affetto stage evaluate ${key}
      params: ["evaluations.${key}"]
      deps:
        - data/clips/${item.clips}
        - data/fits/${item.experiment}
        - .versions/evaluate
      metrics:
        - reports/evaluations/${key}.json: {cache: false}
      plots:
        - reports/evaluated/${key}.csv: {template: confusion_normalized, x: predicted, y: label}

  report:
    cmd: affetto stage report
    params: [experiments, evaluations]
    deps:
      - data/fits
      - reports/evaluations
      - reports/metrics
      - .versions/report
    outs: [reports/index.html, reports/figures, reports/cards]
