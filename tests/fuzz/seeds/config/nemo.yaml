trainer:
  num_nodes: 2
  devices: 8
model:
  num_layers: 24
  hidden_size: 2048
  ffn_hidden_size: ${multiply:4, ${.hidden_size}}
  num_attention_heads: 16
  encoder_seq_length: 2048
  global_batch_size: 64
  tensor_model_parallel_size: 2
