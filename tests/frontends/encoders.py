"""Very small encoders with random weights, and what the tests of the pretrained front ends share."""

import pytest
import torch

from emotion.data.voice import Voice, speak
from emotion.ragged import pad

SIZES = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2, "num_hidden_layers": 4}
RANDOMNESS = {"layerdrop": 0.5, "hidden_dropout": 0.5, "mask_time_prob": 0.5, "initializer_range": 0.2}
CONVOLUTIONS = {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
LARGE = CONVOLUTIONS | {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
#: The class that is saved, its settings, and its feature extractor's.
ENCODERS = {
    "wav2vec2": ("Wav2Vec2ForCTC", CONVOLUTIONS, {}),
    "wav2vec2-large": ("Wav2Vec2Model", LARGE | {"add_adapter": True}, {}),
    "hubert": ("HubertModel", CONVOLUTIONS, {}),
    "hubert-batch-norm": ("HubertForSequenceClassification", LARGE | {"conv_pos_batch_norm": True}, {}),
    "wavlm": ("WavLMModel", CONVOLUTIONS, {}),
    "wavlm-large": ("WavLMModel", LARGE, {"do_normalize": False}),
    "w2v-bert": ("Wav2Vec2BertModel", {"conv_depthwise_kernel_size": 7}, {}),
}


def save_encoder(name, folder, **saving):
    transformers = pytest.importorskip("transformers")
    class_name, settings, preprocessing = ENCODERS[name]
    model_class = getattr(transformers, class_name)
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**SIZES, **RANDOMNESS, **settings))
    # Biases start at zero, which would hide what padding does.
    for key, tensor in model.state_dict().items():
        if key.endswith(("bias", "running_mean")):
            tensor.normal_(std=0.2)
    model.save_pretrained(folder, **saving)
    extractor = (
        transformers.SeamlessM4TFeatureExtractor if name == "w2v-bert" else transformers.Wav2Vec2FeatureExtractor
    )
    extractor(**preprocessing).save_pretrained(folder)
    return folder


def save_whisper(folder):
    """A very small Whisper with random weights and large-v3's 128 bands, as transformers saves it."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"d_model": 16, "num_mel_bins": 128, "encoder_layers": 4, "decoder_layers": 1, "init_std": 0.2}
    sizes |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 8}
    transformers.WhisperModel(transformers.WhisperConfig(**sizes)).half().save_pretrained(folder)
    return folder


def speech(seconds, level=0.3, seed=0):
    return torch.from_numpy(speak(Voice(level=level), seconds, seed))


def alone(frontend, waveform):
    features, frames = frontend(*pad([waveform]))
    assert frames.tolist() == [features.shape[1]]
    return features[0]


def relative_error(ours, reference):
    return float((ours - reference).norm() / reference.norm())
