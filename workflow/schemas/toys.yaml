type: object
additionalProperties: false
required: [seeds, labels_per_class]
properties:
  seeds: {type: integer, minimum: 2}
  labels_per_class:
    type: array
    minItems: 1
    uniqueItems: true
    # A class has 200 points, and some must stay unlabelled to be scored.
    items: {type: integer, minimum: 1, maximum: 199}
