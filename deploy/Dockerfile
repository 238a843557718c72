# From the repository's root:
#   docker build -f deploy/Dockerfile -t geoatf:0.1.0 .
#   docker build -f deploy/Dockerfile -t geoatf:0.1.0-cuda --build-arg DEVICE=cuda .
FROM python:3.11.13-slim-bookworm AS base

FROM base AS build
ARG DEVICE=cpu
RUN pip install --no-cache-dir uv==0.14.0 && python -m venv --without-pip /opt/geoatf
WORKDIR /src
COPY . .
# PyTorch's default wheel brings the CUDA libraries with it, so neither image needs a CUDA base.
RUN if [ "$DEVICE" = cpu ]; then export UV_TORCH_BACKEND=cpu; fi \
    && uv pip install --no-cache --compile-bytecode --python /opt/geoatf --constraint deploy/constraints.txt .

FROM base
COPY --from=build /opt/geoatf /opt/geoatf
RUN useradd --uid 10001 --no-create-home geoatf && install -d -o geoatf /var/cache/geoatf /var/lib/geoatf
# Numba compiles its loops on first use, and needs somewhere to keep them.
# GKE mounts the NVIDIA driver at /usr/local/nvidia, and leaves it to the image to look there.
ENV PATH=/opt/geoatf/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/geoatf \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    GEOATF_HOST=0.0.0.0
USER 10001
EXPOSE 9464 9465 9466
ENTRYPOINT ["geoatf"]
CMD ["serve"]
