# docker build -f docker/Dockerfile --target cpu -t plumewatch:0.3.0 .
FROM python:3.11.13-slim-bookworm AS base
ENV PATH=/opt/plumewatch/bin:$PATH XDG_CACHE_HOME=/var/lib/plumewatch/cache
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/plumewatch plumewatch \
    && install -d -o plumewatch -g plumewatch /var/lib/plumewatch /run/prometheus
WORKDIR /var/lib/plumewatch
EXPOSE 8080
ENTRYPOINT ["plumewatch"]
CMD ["serve", "/var/lib/plumewatch/plant.yml", "--log-format", "json"]

# PyTorch's wheels bring CUDA with them, and NVIDIA's container toolkit brings the driver.
FROM base AS gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN --mount=target=/source python -m venv /opt/plumewatch \
    && pip install --no-cache-dir --constraint /source/constraints.txt "/source[train]"
USER 10001

FROM base AS cpu
RUN --mount=target=/source python -m venv /opt/plumewatch \
    && pip install --no-cache-dir --constraint /source/constraints.txt /source
USER 10001
