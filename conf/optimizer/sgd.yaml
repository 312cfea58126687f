_target_: torch.optim.SGD
lr: ${oc.select:model.learning_rate,0.01}
weight_decay: ${oc.select:model.weight_decay,0.0}
momentum: 0.9
