# `--target light`: predicts with an exported file, without PyTorch.
FROM python:3.11-slim-bookworm AS light

COPY requirements-light.txt /src/
RUN pip install --no-cache-dir -r /src/requirements-light.txt

COPY pyproject.toml README.md LICENSE /src/
COPY conf /src/conf
COPY emotion /src/emotion
# silero-vad asks for PyTorch, but only its ONNX file is used.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --no-deps /src "silero-vad>=6.3,<7" && rm -rf /src

RUN useradd --uid 1000 emotion && install --directory --mode 1777 /data
USER 1000
WORKDIR /data

STOPSIGNAL SIGINT
ENTRYPOINT ["emotion"]
CMD ["--help"]

# The default target, which must stay the last.
# PyTorch's wheels bring CUDA, cuDNN and Triton, so the host needs only NVIDIA's driver and container toolkit.
FROM python:3.11-slim-bookworm AS full

# Triton compiles its launcher with a C compiler when a kernel first runs.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*

# These are most of the image, so they get a layer that a change to the source leaves alone.
# TORCH_INDEX chooses their CUDA version. torchaudio refuses a torch built for another, so both come from one index.
ARG TORCH_INDEX=""
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch torchaudio

COPY pyproject.toml README.md LICENSE /src/
COPY conf /src/conf
COPY emotion /src/emotion
# hadolint ignore=DL3013
RUN pip install --no-cache-dir "/src[onnx,huggingface,sweep]" && rm -rf /src

RUN useradd --uid 1000 emotion \
    && install --directory --mode 1777 /data /cache /work /work/outputs
# An id given by --user has neither a home nor a name, and the installed package is read-only.
ENV HOME=/cache \
    USER=emotion \
    XDG_CACHE_HOME=/cache \
    NUMBA_CACHE_DIR=/cache/numba \
    TRITON_CACHE_DIR=/cache/triton \
    MPLCONFIGDIR=/cache/matplotlib
# GKE mounts the driver here, and leaves it to the image to look.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin
USER 1000
WORKDIR /work
VOLUME ["/data", "/cache", "/work/outputs"]

# As a container's first process, Python would ignore SIGTERM. This ends a run as Ctrl-C does.
STOPSIGNAL SIGINT
ENTRYPOINT ["emotion"]
CMD ["--help"]
