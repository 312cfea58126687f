_target_: torch.optim.SGD
lr: null # null: model.learning_rate, or 0.001
weight_decay: null # null: model.weight_decay, or 0.01
momentum: 0.9
