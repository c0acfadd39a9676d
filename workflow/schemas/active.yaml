type: object
additionalProperties: false
required: [datasets, labels_per_class, seeds]
properties:
  datasets:
    type: array
    minItems: 1
    uniqueItems: true
    items: {type: string}
    description: a list of data sets, each named once
  labels_per_class:
    type: array
    minItems: 1
    uniqueItems: true
    items: {type: integer, minimum: 1}
  seeds: {type: integer, minimum: 2}
