targets: [shapes]
datasets:
  shapes: {source: ../images, exclude: [noise]}
features: gist
shards: 1
pca: {components: 6}
trials: {labels_per_class: [1, 3], seeds: 2, methods: [laprls, knn], featured: laprls}
methods:
  knn: {grid: {k: [1, 3]}}
