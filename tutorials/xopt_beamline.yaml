generator:
  name: ids
  vocs:
    variables:
      q1: [0, 30]
      q2: [-30, 0]
      cv: [-0.006, 0.006]
      q3: [0, 30]
      ch: [-0.006, 0.006]
    objectives:
      log_size: MINIMIZE
  start: {q1: 10, q2: -10, cv: 0, q3: 10, ch: 0}
  max_step: {q1: 3, q2: 3, cv: 0.0012, q3: 3, ch: 0.0012}
evaluator:
  function: __main__.measure
stopping_condition:
  name: MaxEvaluationsCondition
  max_evaluations: 100
