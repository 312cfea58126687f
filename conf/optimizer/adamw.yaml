_target_: torch.optim.AdamW
lr: ${oc.select:model.learning_rate,0.001}
weight_decay: ${oc.select:model.weight_decay,0.01}
fused: true
