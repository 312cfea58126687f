"""`emotion export`: a saved model as one ONNX file."""

import argparse

from emotion.cli.outputs import require_output
from emotion.cli.summary import say
from emotion.errors import InputError
from emotion.files import write_errors
from emotion.inference.model_file import load_model


def run(arguments: argparse.Namespace) -> None:
    model, out = arguments.model, arguments.out
    require_output(out, ".onnx", model)
    try:
        from emotion.inference.onnx_export import export, require_exportable
    except ModuleNotFoundError as error:
        raise InputError(f"Export needs {error.name}. In the clone, run: pip install -e '.[onnx]'") from None

    saved = load_model(model, require_exportable)
    with write_errors(out):
        difference = export(saved, out)
    target = saved.pipeline.target
    unit = " of their standard deviation" if target.regression else ""
    say(f"Wrote {out}. ONNX Runtime gives PyTorch's {target.answer_name} to within {difference:.1e}{unit}.")
    if saved.synthetic:
        say("The model was trained on synthetic voices, and knows nothing of real ones.")
