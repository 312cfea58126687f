"""From the MESLiN paper to the default, one step a row: UAR on EmoDB with one speaker left out."""

from collections.abc import Iterator

from benchmarks.harness import Row, percents, scorer

#: Each step keeps the overrides of those before it.
STEPS = {
    "The paper to the letter": ["experiment=paper_meslin_literal", "protocol=speakers"],
    "Ascent on the logarithm, at larger rates": ["experiment=paper_meslin"],
    "EM in place of ascent": ["model.training=em"],
    "Each unit's mean and deviation, not the last state": ["model.pooling=mean_deviation"],
    "One reservoir for all classes": ["model.reservoir_per_class=false"],
    "One shared, shrunk covariance and one kernel a class": ["model.covariance=shared", "model.kernels=1"],
    "The default reservoir: 64 units, biases, radius 1.3, no washout": [
        *("model.units=64", "model.bias_scale=1.0", "model.spectral_radius=1.3"),
        *("model.washout=0", "model.random_start=false"),
    ],
    "Three leak rates and both directions": ["model.leak_rates=[1.0,0.3,0.08]", "model.bidirectional=true"],
    "A bank over narrow streams": ["frontend.stream_width=4"],
}


def run() -> Iterator[Row]:
    settings: dict[str, str] = {}
    with scorer("emodb") as metrics:
        for step, overrides in STEPS.items():
            settings |= {override.partition("=")[0]: override for override in overrides}
            yield Row(step, percents([metrics(*settings.values())["uar"]]))
        yield Row("The `acoustic` front end", percents([metrics("model.pooling=mean_deviation")["uar"]]))
        yield Row("Pooling by four views: the default", percents([metrics()["uar"]]))
