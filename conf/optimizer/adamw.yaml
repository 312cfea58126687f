_target_: torch.optim.AdamW
lr: null # null: model.learning_rate, or 0.001
weight_decay: null # null: model.weight_decay, or 0.01
