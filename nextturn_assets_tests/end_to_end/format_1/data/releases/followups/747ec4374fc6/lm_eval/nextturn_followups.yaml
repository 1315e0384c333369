task: nextturn_followups
test_split: source_examples
description: 'Continue the conversation by writing exactly one next message from the human participant. Return only that message;
  do not include a speaker label, explanation, or additional turn.


  '
doc_to_text: prompt
doc_to_target: target
target_delimiter: ''
fewshot_delimiter: '


  '
num_fewshot: 5
fewshot_split: fewshot_demonstrations
fewshot_config:
  sampler: first_n
output_type: loglikelihood
metric_list:
- metric: perplexity
  aggregation: perplexity
  higher_is_better: false
metadata:
  version: 1
custom_dataset: !function nextturn_release.load
