"""`emotion export`: a saved model as one ONNX file."""

import argparse

from emotion.cli.summary import say
from emotion.errors import InputError, require
from emotion.files import write_errors
from emotion.inference.model_file import load_model


def run(arguments: argparse.Namespace) -> None:
    model, out = arguments.model, arguments.out
    require(out.suffix.lower() == ".onnx", f"The export is an ONNX file, so its name must end in .onnx, unlike {out}.")
    require(not out.is_dir(), f"{out} is a folder. Choose another name.")
    try:
        from emotion.inference.onnx_export import export, require_exportable
    except ModuleNotFoundError as error:
        raise InputError(f"Export needs {error.name}, from the onnx extra: pip install 'emotion[onnx]'") from None

    saved = load_model(model, require_exportable)
    require(not (out.exists() and out.samefile(model)), f"{out} is the model itself. Choose another name.")
    with write_errors(out):
        difference = export(saved, out)
    say(f"Wrote {out}. ONNX Runtime gives PyTorch's probabilities to within {difference:.1e}.")
    if saved.synthetic:
        say("The model was trained on synthetic voices, and knows nothing of real ones.")
