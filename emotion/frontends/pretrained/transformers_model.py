"""Builds the lower layers of a wav2vec2, HuBERT, WavLM or w2v-BERT model from a checkpoint's settings and tensors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from torch import Tensor, nn
from transformers.utils import logging

from emotion.errors import InputError, listing, require

#: The class for each `model_type`. No other is imported, whatever a checkpoint's `auto_map` says.
MODELS = {
    "wav2vec2": "Wav2Vec2Model",
    "hubert": "HubertModel",
    "wavlm": "WavLMModel",
    "wav2vec2-bert": "Wav2Vec2BertModel",
}
#: Leaves out the embedding of masked frames and what follows the last layer.
UNUSED = {
    "mask_time_prob": 0.0,
    "mask_feature_prob": 0.0,
    "add_adapter": False,
    "use_intermediate_ffn_before_adapter": False,
}


def read_config(settings: Mapping[str, Any], name: str) -> Any:
    """The architecture's own settings. General ones, such as `attn_implementation`, can fetch code and are dropped."""
    kind = str(settings.get("model_type", "nameless"))
    advice = "Use frontend=whisper." if kind == "whisper" else f"frontend=huggingface takes {listing(MODELS)}."
    require(kind in MODELS, f"'{name}' is a {kind} model. {advice}")
    require(not settings.get("quantization_config"), f"'{name}' is quantised. Use the model that it was made from.")
    # transformers keeps these between calls, which is wrong across threads.
    require(settings.get("position_embeddings_type") != "rotary", f"The rotary positions of '{name}' cannot be used.")
    config_class = getattr(transformers, MODELS[kind]).config_class
    with _building(name):
        own = config_class().to_dict().keys() - transformers.PreTrainedConfig().to_dict().keys()
        return config_class(**{key: value for key, value in {**settings, **UNUSED}.items() if key in own})


def read_extractor(config: Any, settings: Mapping[str, Any], name: str) -> Any:
    """The model's feature extractor, with transformers' defaults for the settings that are missing."""
    on_bands = hasattr(config, "feature_projection_input_dim")
    extractor_class = transformers.SeamlessM4TFeatureExtractor if on_bands else transformers.Wav2Vec2FeatureExtractor
    with _building(name):
        extractor: Any = extractor_class(
            **{
                key: settings[key]
                for key in settings.keys() & {"sampling_rate", "do_normalize", "num_mel_bins", "stride"}
            }
        )
    require(
        not on_bands or extractor.num_mel_bins * extractor.stride == config.feature_projection_input_dim,
        f"The feature extractor of '{name}' does not give as many bands as its model takes.",
    )
    return extractor


def build_model(config: Any, weights: Mapping[str, Tensor], name: str) -> Any:
    """The model in float32. It is handed the tensors, so transformers opens no file."""
    with _building(name):
        model, report = getattr(transformers, MODELS[config.model_type]).from_pretrained(
            None,
            config=config,
            state_dict=dict(weights),
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
    unfit = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
    require(not unfit, f"The weights of '{name}' lack {listing(unfit, 3)}, in the sizes that its config gives.")
    if getattr(config, "do_stable_layer_norm", False):
        # It follows the last layer, so it would get no gradient.
        model.encoder.layer_norm = nn.Identity()
    if positions := getattr(model.encoder, "pos_conv_embed", None):
        positions.conv = _without_weight_norm(positions.conv)
    return model


def _without_weight_norm(normed: Any) -> nn.Conv1d:
    """The same convolution with a plain weight. Weight normalisation is computed at each call and cannot be pickled."""
    sizes = normed.in_channels, normed.out_channels, normed.kernel_size
    plain = nn.Conv1d(*sizes, padding=normed.padding, groups=normed.groups, device="meta")
    plain.weight, plain.bias = nn.Parameter(normed.weight.detach()), normed.bias
    return plain


@contextmanager
def _building(name: str) -> Iterator[None]:
    """Silences transformers' progress bar and reports, and turns its complaints about settings into a message."""
    verbosity, previous_hook = logging.get_verbosity(), logging.set_tqdm_hook(_no_bar)
    logging.set_verbosity_error()
    try:
        yield
    except (ValueError, TypeError, KeyError, StrictDataclassError) as error:
        raise InputError(f"transformers cannot build '{name}' from its settings: {error}") from error
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(previous_hook)


def _no_bar(factory: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return factory(*arguments, **options | {"disable": True})
